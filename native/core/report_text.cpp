#include "core/report.h"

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

std::string inCall(const Call& call) {
  return (call.name.empty() ? "" : ", in " + printable(call.name)) + ":\n" + framesOf(call);
}

std::string laterSide(const Finding& finding) {
  const Side& later = finding.later;
  if (!finding.raw) return "  Later: " + describe(later) + inCall(*later.call);

  const std::string text = std::string("  Later: raw ") + nameOf(later.mode) + " on the host";
  if (!finding.previousCall) return text + inCall(*later.call);
  return text + ", after " + printable(finding.previousCall->name) + ":\n" +
         framesOf(*finding.previousCall) + "  and before " + printable(later.call->name) + ":\n" +
         framesOf(*later.call);
}

std::string advice(const Finding& finding) {
  if (finding.kind == Kind::UseAfterFree) return "  Fix: free the buffer after its last use.\n";

  const std::string stream = actorOf(finding.earlier);
  const std::string waiter = actorOf(finding.later);
  const std::string submit = "submit " + to_string(finding.submit);
  std::string text = "  Order: the " + std::string(nameOf(finding.earlier.mode)) + " is in " +
                     submit + " of " + stream + ", and " + waiter + " had waited for ";
  text += finding.waitedFor == 0 ? "none of its submits.\n"
                                 : "submit " + to_string(finding.waitedFor) + " only.\n";
  text += "  Fix: before the " + std::string(nameOf(finding.later.mode)) + ", make " + waiter +
          " wait for an event recorded on " + stream + " after " + submit + ".\n";
  if (finding.kind == Kind::WriteAfterRead && finding.later.onHost) {
    text += "       If the device reads this input in place, the 'ring' input policy fences it.\n";
  }
  return text;
}

}  // namespace

std::string toText(const Finding& finding) {
  std::string text = std::string(nameOf(finding.kind)) + " on " + printable(finding.buffer) + ", " +
                     describe(finding.overlap);
  if (finding.count > 1) text += ", " + to_string(finding.count) + " times";
  text += "\n" + laterSide(finding);
  text += "  Earlier: " + describe(finding.earlier) + inCall(*finding.earlier.call);
  text += advice(finding);
  if (finding.approximate) {
    text += "  Approximate: one side counts as its enclosing span, so the bytes may not meet.\n";
  }
  return text + "  Guard: " + nameOf(finding.guard) + "\n";
}

std::string printable(std::string_view text) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string result;
  for (size_t i = 0; i < text.size(); ++i) {
    auto byte = static_cast<unsigned char>(text[i]);
    // U+0080 to U+009F are controls too, and take two bytes.
    const bool isWideControl = byte == 0xc2 && i + 1 < text.size() && (text[i + 1] & 0xe0) == 0x80;
    if (isWideControl) byte = static_cast<unsigned char>(text[++i]);
    if (isWideControl || byte < 0x20 || byte == 0x7f) {
      result += {'\\', 'x', kDigits[byte >> 4], kDigits[byte & 15]};
    } else {
      result += text[i];
    }
  }
  return result;
}

}  // namespace hostfence
