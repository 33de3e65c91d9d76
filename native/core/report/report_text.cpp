#include <cstdlib>
#include <map>
#include <string_view>

#include "base/text.h"
#include "core/report/grouping.h"
#include "core/report/report.h"
#include "core/report/suppressions.h"
#include "platform/process.h"

namespace hostfence {
namespace {

using std::to_string;

constexpr const char* kApproximate =
    "one side counts as its enclosing span, so the bytes may not meet.";

std::string describe(Range range) {
  return "bytes [" + to_string(range.begin) + ", " + to_string(range.end) + ")";
}

std::string framesOf(const Call& call) {
  std::string text;
  size_t depth = 0;
  for (const std::string& frame : call.stack.describe()) {
    text += "    #" + to_string(depth++) + " " + printable(frame) + "\n";
  }
  return text;
}

std::string actorOf(const Side& side) { return side.onHost ? "the host" : printable(side.on); }

std::string describe(const Side& side) {
  std::string text = nameOf(side.mode);
  if (!side.label.empty()) text += " of '" + printable(side.label) + "'";
  if (!side.tensor.empty()) text += " (" + printable(side.tensor) + ")";
  if (!side.op.empty()) text += " by " + printable(side.op);
  return text + " on " + actorOf(side);
}

std::string inCall(const Side& side) {
  const Call& call = *side.call;
  std::string text = call.name.empty() ? "" : ", in " + printable(call.name);
  if (side.line != 0) text += ", at trace line " + to_string(side.line);
  const std::string frames = framesOf(call);
  return text + (frames.empty() ? "\n" : ":\n") + frames;
}

std::string describeLater(const Finding& finding) {
  if (!finding.raw) return describe(finding.later);
  std::string text = std::string("raw ") + nameOf(finding.later.mode);
  if (!finding.earlier.tensor.empty()) text += " of '" + printable(finding.later.label) + "'";
  if (finding.later.onHost) return text + " on the host";
  return text + " by a host function on " + printable(finding.later.on);
}

std::string laterSide(const Finding& finding) {
  const Side& later = finding.later;
  const std::string text = "  Later: " + describeLater(finding);
  if (!finding.raw || !finding.previousCall) return text + inCall(later);
  return text + ", after " + printable(finding.previousCall->name) + ":\n" +
         framesOf(*finding.previousCall) + "  and before " + printable(later.call->name) + ":\n" +
         framesOf(*later.call);
}

std::string describe(const View& view) { return "the view of '" + printable(view.label) + "'"; }

std::string viewOf(const Finding& finding) {
  if (!finding.view) return "";
  const Call& call = *finding.view->call;
  return "  Through: " + describe(*finding.view) + " from " + printable(call.name) + ":\n" +
         framesOf(call);
}

// Says how far the later side had synchronized, which makes no difference to a use after free.
std::string orderOf(const Finding& finding) {
  if (finding.kind == Kind::UseAfterFree) return "";
  if (!finding.cause.empty()) return printable(finding.cause) + ".";
  return "the " + std::string(nameOf(finding.earlier.mode)) + " is in submit " +
         to_string(finding.submit) + " of " + actorOf(finding.earlier) + ", and " +
         actorOf(finding.later) + " had waited for " +
         (finding.waitedFor == 0 ? "none of its submits."
                                 : "submit " + to_string(finding.waitedFor) + " only.");
}

std::string fixOf(const Finding& finding) {
  if (finding.kind == Kind::UseAfterFree) return "free the buffer after its last use.";
  if (!finding.fix.empty()) return printable(finding.fix) + ".";
  return "before the " + std::string(nameOf(finding.later.mode)) + ", make " +
         actorOf(finding.later) + " wait for an event recorded on " + actorOf(finding.earlier) +
         " after submit " + to_string(finding.submit) + ".";
}

std::string capitalized(std::string sentence) {
  if (!sentence.empty() && sentence[0] >= 'a' && sentence[0] <= 'z') sentence[0] -= 'a' - 'A';
  return sentence;
}

std::string headline(const Finding& finding) {
  const std::string text = std::string(nameOf(finding.kind)) + " on " + printable(finding.buffer) +
                           ", " + describe(finding.overlap);
  return finding.count > 1 ? text + ", " + to_string(finding.count) + " times" : text;
}

// Users' text has no line breaks by now, so it cannot start a line.
std::string coloured(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const std::string_view line = takeLine(text);
    const char* code = result.empty()                   ? "1;31"
                       : line.starts_with("  Later:")   ? "1;34"
                       : line.starts_with("  Earlier:") ? "1;35"
                       : line.starts_with("  Fix:")     ? "1;32"
                                                        : nullptr;
    result += code ? "\x1b[" + std::string(code) + "m" + std::string(line) + "\x1b[0m"
                   : std::string(line);
    result += '\n';
  }
  return result;
}

}  // namespace

Style styleOfStandardError() {
  const auto variable = [](const char* name) { return environmentVariable(name).value_or(""); };
  const bool isRefused = !variable("NO_COLOR").empty() || variable("TERM") == "dumb";
  return isStandardErrorATerminal() && !isRefused ? Style::Colour : Style::Plain;
}

std::string toText(const Finding& finding, Style style) {
  std::string text = headline(finding) + "\n" + laterSide(finding) + viewOf(finding);
  text += "  Earlier: " + describe(finding.earlier) + inCall(finding.earlier);
  if (const std::string order = orderOf(finding); !order.empty())
    text += "  Order: " + order + "\n";
  text += "  Fix: " + fixOf(finding) + "\n";
  if (finding.ringWouldMend && finding.fix.empty()) {
    text += "       If the device reads this input in place, the 'ring' input policy fences it.\n";
  }
  if (finding.approximate) text += std::string("  Approximate: ") + kApproximate + "\n";
  text += std::string("  Guard: ") + nameOf(finding.guard) + "\n";
  if (!finding.trace.empty()) text += "  Trace: " + printable(finding.trace) + "\n";
  return style == Style::Colour ? coloured(text) : text;
}

json::Object sentencesOf(const Finding& finding) {
  const std::string through = finding.view ? ", through " + describe(*finding.view) : "";
  return json::Object()
      .text("headline", headline(finding))
      .text("later", describeLater(finding) + through)
      .text("earlier", describe(finding.earlier))
      .text("order", capitalized(orderOf(finding)))
      .text("fix", capitalized(fixOf(finding)))
      .text("approximate", finding.approximate ? capitalized(kApproximate) : "");
}

std::string sentenceOf(std::string_view rule, uint64_t line, uint64_t hits) {
  const std::string origin =
      line == 0 ? "built in, for llama.cpp's warm-up" : "line " + to_string(line);
  const std::string name = "suppression " + printable(rule) + " (" + origin + ")";
  if (hits == 0) return "unused " + name;
  return name + " had " + to_string(hits) + (hits == 1 ? " hit" : " hits");
}

std::string toText(const Dropped& dropped) {
  std::string text = printable(dropped.function) + " was ignored: " + printable(dropped.cause);
  if (!dropped.call) return text;
  const std::vector<std::string> frames = dropped.call->stack.describe();
  return frames.empty() ? text : text + "\n    #0 " + printable(frames.front());
}

std::vector<std::string> closingLines(const Report& report) {
  std::vector<std::string> lines;
  std::vector<Finding> firsts;
  std::map<std::string, size_t> positions;
  for (const Finding& finding : report.findings) {
    const auto [entry, isNew] = positions.try_emplace(groupingOf(finding).group, firsts.size());
    if (isNew) {
      firsts.push_back(finding);
    } else {
      firsts[entry->second].count += finding.count;
    }
  }
  for (const Finding& first : firsts) {
    if (first.count > 1) lines.push_back(headline(first));
  }
  for (const Suppression& rule : report.suppressions)
    lines.push_back(sentenceOf(textOf(rule), rule.line, rule.hits));
  return lines;
}

}  // namespace hostfence
