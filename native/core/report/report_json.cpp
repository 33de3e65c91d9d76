#include "core/report/grouping.h"
#include "core/report/report.h"
#include "core/report/suppressions.h"

namespace hostfence {
namespace {

constexpr uint64_t kReportVersion = 1;

json::Object toJson(const Side& side, Grouping::Frames frames) {
  json::Object object;
  object.text("on", side.on).text("access", nameOf(side.mode)).text("label", side.label);
  if (!side.op.empty()) object.text("op", side.op);
  if (!side.tensor.empty()) object.text("tensor", side.tensor);
  object.number("offset", side.range.begin).number("size", side.range.size());
  if (side.line != 0) object.number("line", side.line);
  if (frames.caller != 0) object.number("caller", frames.caller);
  if (frames.site != 0) object.number("site", frames.site);
  return addCall(object, *side.call);
}

json::Object toJson(const Stats& stats) {
  return json::Object()
      .number("submits", stats.submits)
      .number("waits", stats.waits)
      .number("ringBytes", stats.ringBytes)
      .number("trapBytes", stats.trapBytes)
      .number("compareBytes", stats.compareBytes)
      .number("unguardedBytes", stats.unguardedBytes)
      .number("unseenDownloadBytes", stats.unseenDownloadBytes)
      .number("waitsBesideBusyThread", stats.waitsBesideBusyThread);
}

json::Object toJson(const Dropped& dropped) {
  json::Object object;
  object.text("cause", dropped.cause).number("count", dropped.count);
  return addCall(object, {dropped.function, dropped.call ? dropped.call->stack : Stack()});
}

json::Object toJson(const Suppression& rule) {
  return json::Object()
      .text("rule", textOf(rule))
      .number("line", rule.line)
      .number("hits", rule.hits)
      .text("sentence", sentenceOf(textOf(rule), rule.line, rule.hits));
}

template <typename Item>
std::string arrayOf(const std::vector<Item>& items) {
  std::vector<std::string> elements;
  elements.reserve(items.size());
  for (const Item& item : items) elements.push_back(toJson(item).str());
  return json::array(elements);
}

}  // namespace

json::Object& addCall(json::Object& object, const Call& call) {
  std::vector<std::string> frames = call.stack.describe();
  for (std::string& frame : frames) frame = json::quote(frame);
  if (!call.name.empty()) object.text("call", call.name);
  return object.nested("stack", json::array(frames));
}

json::Object toJson(const Finding& finding) {
  const Grouping grouping = groupingOf(finding);
  json::Object earlier = toJson(finding.earlier, grouping.earlier);
  json::Object later = toJson(finding.later, grouping.later);
  if (finding.kind != Kind::UseAfterFree && finding.cause.empty()) {
    earlier.number("submit", finding.submit);
    later.number("waitedFor", finding.waitedFor);
  }
  if (finding.previousCall) {
    json::Object previous;
    later.nested("after", addCall(previous, *finding.previousCall).str());
  }
  if (finding.view) {
    json::Object view;
    later.nested("view",
                 addCall(view.text("label", finding.view->label), *finding.view->call).str());
  }
  json::Object object;
  object.text("kind", nameOf(finding.kind))
      .text("buffer", finding.buffer)
      .number("offset", finding.overlap.begin)
      .number("size", finding.overlap.size())
      .number("count", finding.count)
      .text("group", grouping.group)
      .text("fingerprint", grouping.fingerprint)
      .text("guard", nameOf(finding.guard))
      .flag("raw", finding.raw)
      .flag("approximate", finding.approximate)
      .nested("earlier", earlier.str())
      .nested("later", later.str())
      .nested("sentences", sentencesOf(finding).str());
  if (!finding.cause.empty()) object.text("cause", finding.cause);
  if (!finding.fix.empty()) object.text("fix", finding.fix);
  if (!finding.trace.empty()) object.text("trace", finding.trace);
  return object;
}

json::Object toJson(const Report& report) {
  json::Object object;
  object.number("version", kReportVersion)
      .nested("findings", arrayOf(report.findings))
      .nested("stats", toJson(report.stats).str());
  if (!report.suppressions.empty()) object.nested("suppressions", arrayOf(report.suppressions));
  if (report.lostFindings > 0) object.number("lostFindings", report.lostFindings);
  if (!report.dropped.empty()) object.nested("dropped", arrayOf(report.dropped));
  return object;
}

}  // namespace hostfence
