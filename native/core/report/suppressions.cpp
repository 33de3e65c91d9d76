#include "core/report/suppressions.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <stdexcept>

#include <cerrno>
#include "base/text.h"
#include "core/report/frame_parts.h"
#include "platform/file.h"

namespace hostfence {
namespace {

using Text = std::string_view;

constexpr size_t kMostBytes = size_t{1} << 20;
constexpr const char* kAnyKind = "race";
constexpr std::array kKinds{Kind::WriteAfterRead, Kind::ReadAfterWrite, Kind::WriteAfterWrite,
                            Kind::FreeInFlight, Kind::UseAfterFree};

// As llama.cpp starts, each of these decodes a token or two, clears the cache under that decode,
// and discards the result. That is a race by the rules, and would be the first finding of every
// run. The last two are one function of its server, under its newer and its older name.
constexpr std::array kLlamaWarmUps{"common_init_from_params", "common_context_can_seq_rm",
                                   "common_speculative_is_compat"};

std::optional<Kind> parseKind(const std::string& name) {
  if (name == kAnyKind) return std::nullopt;
  std::string known = kAnyKind;
  for (const Kind kind : kKinds) {
    if (name == nameOf(kind)) return kind;
    known += std::string(", ") + nameOf(kind);
  }
  throw std::invalid_argument("unknown kind '" + name.substr(0, 60) + "'; the kinds are " + known);
}

Suppression parseRule(Text text, uint64_t line) {
  const size_t colon = text.find(':');
  if (colon == Text::npos) throw std::invalid_argument("expected kind:pattern");
  const std::optional<Kind> kind = parseKind(lowered(trimmed(text.substr(0, colon))));
  const Text pattern = trimmed(text.substr(colon + 1));
  if (pattern.empty()) throw std::invalid_argument("the pattern is empty; * matches everything");
  return {kind, std::string(pattern), line};
}

// As in ThreadSanitizer: anywhere in the text, unless `^` or `$` ties it to an end.
bool matches(Text pattern, Text text) {
  bool atStart = pattern.starts_with('^');
  if (atStart) pattern.remove_prefix(1);
  const bool atEnd = pattern.ends_with('$');
  if (atEnd) pattern.remove_suffix(1);

  for (;; atStart = false) {
    const size_t star = pattern.find('*');
    const Text piece = pattern.substr(0, star);
    if (star == Text::npos && atEnd) return atStart ? text == piece : text.ends_with(piece);
    const size_t found = text.find(piece);
    if (found == Text::npos || (atStart && found != 0)) return false;
    if (star == Text::npos) return true;
    text.remove_prefix(found + piece.size());
    pattern.remove_prefix(star + 1);
  }
}

// So that `^` and `$` can tie a pattern to a function, a file or a library, a frame also counts in
// its parts.
bool matchesFrame(Text pattern, Text frame) {
  const FrameParts of(frame);
  const std::array parts{
      frame,       of.function,      of.function.substr(0, of.function.find('(')),
      of.place,    fileOf(of.place), fileOf(of.origin),
      of.library()};
  return std::any_of(parts.begin(), parts.end(),
                     [&](Text part) { return !part.empty() && matches(pattern, part); });
}

bool matchesCall(Text pattern, const CallRef& call, Stack::Detail detail = Stack::Detail::Lines) {
  if (!call) return false;
  const std::vector<std::string> frames = call->stack.describe(detail);
  return std::any_of(frames.begin(), frames.end(),
                     [&](Text frame) { return matchesFrame(pattern, frame); });
}

// `pattern` is a function's name between `^` and `$`.
bool isInWarmUp(Text pattern, const CallRef& call) {
  // Names are enough, and source lines could cost every start of a server some seconds.
  return matchesCall(pattern, call, Stack::Detail::Names) ||
         (call &&
          call->stack.hasUnnamedFunctionThatMentions(pattern.substr(1, pattern.size() - 2)));
}

bool matchesSide(Text pattern, const Side& side) {
  return matches(pattern, side.label) || (!side.op.empty() && matches(pattern, side.op)) ||
         matchesCall(pattern, side.call);
}

std::vector<Suppression> readSuppressions(const std::string& path) {
  if (path.empty()) return {};
  const File file(path, File::Use::Read);
  const std::string content = file ? file.readUpTo(kMostBytes + 1) : "";
  if (errno != 0) throw std::invalid_argument("cannot read " + path + ": " + std::strerror(errno));
  if (content.size() > kMostBytes) throw std::invalid_argument(path + " is larger than 1 MiB");
  if (content.find('\0') != Text::npos) {
    throw std::invalid_argument(path + " is not UTF-8 text; if it is UTF-16, save it as UTF-8");
  }

  constexpr Text kByteOrderMark = "\xef\xbb\xbf";
  std::vector<Suppression> rules;
  Text rest = content;
  for (uint64_t line = 1; !rest.empty(); ++line) {
    if (rest.starts_with(kByteOrderMark)) rest.remove_prefix(kByteOrderMark.size());
    const Text text = trimmed(takeLine(rest));
    if (text.empty() || text.starts_with('#')) continue;
    try {
      rules.push_back(parseRule(text, line));
    } catch (const std::invalid_argument& error) {
      throw std::invalid_argument(path + ":" + std::to_string(line) + ": " + error.what());
    }
  }
  return rules;
}

}  // namespace

std::vector<Suppression> suppressionsFor(const Options& options) {
  std::vector<Suppression> rules = readSuppressions(options.suppressions);
  if (options.checkLlamaClears) return rules;
  for (const char* function : kLlamaWarmUps)
    rules.push_back({std::nullopt, std::string("^") + function + "$"});
  return rules;
}

bool suppresses(const Suppression& rule, const Finding& finding) {
  if (rule.isBuiltIn()) {
    return finding.later.call && finding.later.call->name == kGgmlClear &&
           isInWarmUp(rule.pattern, finding.later.call) &&
           isInWarmUp(rule.pattern, finding.earlier.call);
  }
  return (!rule.kind || rule.kind == finding.kind) &&
         (matchesSide(rule.pattern, finding.earlier) || matchesSide(rule.pattern, finding.later) ||
          matchesCall(rule.pattern, finding.previousCall));
}

std::string textOf(const Suppression& rule) {
  return std::string(rule.kind ? nameOf(*rule.kind) : kAnyKind) + ":" + rule.pattern;
}

}  // namespace hostfence
