#include <cstdlib>
#include <string_view>

#include "base/text.h"
#include "core/report/report.h"
#include "core/report/suppressions.h"
#include "platform/process.h"

namespace hostfence {
namespace {

using std::to_string;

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

std::string laterSide(const Finding& finding) {
  const Side& later = finding.later;
  if (!finding.raw) return "  Later: " + describe(later) + inCall(later);

  const std::string text = std::string("  Later: raw ") + nameOf(later.mode) + " on the host";
  if (!finding.previousCall) return text + inCall(later);
  return text + ", after " + printable(finding.previousCall->name) + ":\n" +
         framesOf(*finding.previousCall) + "  and before " + printable(later.call->name) + ":\n" +
         framesOf(*later.call);
}

std::string viewOf(const Finding& finding) {
  if (!finding.view) return "";
  const Call& call = *finding.view->call;
  return "  Through: the view of '" + printable(finding.view->label) + "' from " +
         printable(call.name) + ":\n" + framesOf(call);
}

std::string advice(const Finding& finding) {
  if (finding.kind == Kind::UseAfterFree) return "  Fix: free the buffer after its last use.\n";
  const std::string ownFix = "  Fix: " + printable(finding.fix) + ".\n";
  if (!finding.cause.empty()) return "  Order: " + printable(finding.cause) + ".\n" + ownFix;

  const std::string stream = actorOf(finding.earlier);
  const std::string waiter = actorOf(finding.later);
  const std::string submit = "submit " + to_string(finding.submit);
  std::string text = "  Order: the " + std::string(nameOf(finding.earlier.mode)) + " is in " +
                     submit + " of " + stream + ", and " + waiter + " had waited for ";
  text += finding.waitedFor == 0 ? "none of its submits.\n"
                                 : "submit " + to_string(finding.waitedFor) + " only.\n";
  if (!finding.fix.empty()) return text + ownFix;
  text += "  Fix: before the " + std::string(nameOf(finding.later.mode)) + ", make " + waiter +
          " wait for an event recorded on " + stream + " after " + submit + ".\n";
  if (finding.ringWouldMend) {
    text += "       If the device reads this input in place, the 'ring' input policy fences it.\n";
  }
  return text;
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
  const auto variable = [](const char* name) -> std::string_view {
    const char* value = std::getenv(name);
    return value ? value : "";
  };
  const bool isRefused = !variable("NO_COLOR").empty() || variable("TERM") == "dumb";
  return isStandardErrorATerminal() && !isRefused ? Style::Colour : Style::Plain;
}

std::string toText(const Finding& finding, Style style) {
  std::string text = headline(finding) + "\n" + laterSide(finding) + viewOf(finding);
  text += "  Earlier: " + describe(finding.earlier) + inCall(finding.earlier);
  text += advice(finding);
  if (finding.approximate) {
    text += "  Approximate: one side counts as its enclosing span, so the bytes may not meet.\n";
  }
  text += std::string("  Guard: ") + nameOf(finding.guard) + "\n";
  if (!finding.trace.empty()) text += "  Trace: " + printable(finding.trace) + "\n";
  return style == Style::Colour ? coloured(text) : text;
}

std::string toText(const Dropped& dropped) {
  std::string text = printable(dropped.function) + " was ignored: " + printable(dropped.cause);
  if (!dropped.call) return text;
  const std::vector<std::string> frames = dropped.call->stack.describe();
  return frames.empty() ? text : text + "\n    #0 " + printable(frames.front());
}

std::vector<std::string> closingLines(const Report& report) {
  std::vector<std::string> lines;
  for (const Finding& finding : report.findings) {
    if (finding.count > 1) lines.push_back(headline(finding));
  }
  for (const Suppression& rule : report.suppressions) {
    const std::string origin =
        rule.isBuiltIn() ? "built in, for llama.cpp's warm-up" : "line " + to_string(rule.line);
    const std::string name = printable(textOf(rule)) + " (" + origin + ")";
    lines.push_back(rule.hits == 0 ? "unused suppression " + name
                                   : "suppression " + name + " had " + to_string(rule.hits) +
                                         (rule.hits == 1 ? " hit" : " hits"));
  }
  return lines;
}

}  // namespace hostfence
