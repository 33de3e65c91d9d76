#include "core/report/grouping.h"

#include <algorithm>
#include <array>
#include <map>
#include <vector>

#include "base/text.h"
#include "core/report/frame_parts.h"
#include "platform/libraries.h"

namespace hostfence {
namespace {

// These functions of ggml's only pass a call on, so no fix belongs in them.
constexpr auto kWrappers = std::to_array<std::string_view>(
    {"ggml_backend_tensor_", "ggml_backend_graph_compute", "ggml_backend_buffer_",
     "ggml_backend_multi_buffer_", "ggml_backend_free", "ggml_backend_deleter",
     "ggml_backend_sched_free", "ggml_backend_sched_deleter", "ggml_gallocr_free",
     "ggml_vbuffer_free", "ggml_set_", "ggml_get_"});

// A trace may have been written on either system.
constexpr std::string_view kSlashes = "/\\";

struct NamedFrame {
  std::string text;
  std::string name;  // It has no line, offset or parameters. Code with no symbol has none.
  std::string line;  // It is empty for code with no line information.
  bool isWrapper = false;
};

// A lambda counts as the function around it, and so does a part that the compiler has split off.
std::string_view withoutDetails(std::string_view function) {
  constexpr std::string_view kAnonymous = "(anonymous namespace)";
  size_t open = function.find('(');
  while (open != std::string_view::npos && function.substr(open).starts_with(kAnonymous))
    open = function.find('(', open + 1);
  return function.substr(0, std::min(open, function.find('.')));
}

bool isWrapper(std::string_view name) {
  // The name of a template begins with its result's type.
  const std::string_view head = name.substr(0, name.find('<'));
  return head.substr(head.rfind(' ') + 1).starts_with("std::") ||
         std::ranges::any_of(kWrappers, [&](auto prefix) { return name.starts_with(prefix); });
}

NamedFrame namedFrameOf(const std::string& text) {
  const FrameParts parts(text);
  if (parts.library() != parts.origin) {
    const std::string name(parts.function == text ? "" : withoutDetails(parts.function));
    return {text, name, std::string(parts.place),
            isWrapper(name) || isSystemLibrary(parts.library())};
  }
  // Python's traceback has `File "FILE", line LINE, in FUNCTION: SOURCE`.
  const size_t line = text.find("\", line ");
  if (const size_t in = text.find(", in ", line); in != std::string::npos) {
    const size_t folder = text.find_last_of(kSlashes, line) + 1;
    return {text, text.substr(folder, line - folder) + text.substr(in, text.find(':', in) - in),
            text.substr(0, in)};
  }
  // In other languages a function's name is unique only within its file.
  const std::string_view place = parts.place.empty() ? parts.origin : parts.place;
  const std::string_view file = fileOf(place);
  const std::string function(parts.function == text ? "" : parts.function);
  return {text, function + " " + std::string(file.substr(file.find_last_of(kSlashes) + 1)),
          std::string(place)};
}

std::vector<NamedFrame> namedFramesOf(const Side& side) {
  std::vector<NamedFrame> frames;
  if (!side.call) return frames;
  for (const std::string& text : side.call->stack.describe()) frames.push_back(namedFrameOf(text));
  return frames;
}

Grouping::Frames atCaller(const std::vector<NamedFrame>& frames) {
  const auto caller = std::ranges::find(frames, false, &NamedFrame::isWrapper);
  const size_t position = caller == frames.end() ? 0 : caller - frames.begin();
  return {position, position};
}

// A line that has been inlined twice has two addresses.
bool isOneLine(const NamedFrame& one, const NamedFrame& other) {
  return one.line.empty() ? one.text == other.text : one.line == other.line;
}

// A helper that both sides reach through one line is passed over, as the stacks do not part there.
void moveSitesToParting(Grouping& grouping, const std::vector<NamedFrame>& earlier,
                        const std::vector<NamedFrame>& later) {
  std::map<std::string_view, size_t> innermost;
  for (size_t i = grouping.earlier.caller; i < earlier.size(); ++i) {
    if (!earlier[i].name.empty() && !earlier[i].isWrapper)
      innermost.try_emplace(earlier[i].name, i);
  }
  for (size_t i = grouping.later.caller; i < later.size(); ++i) {
    const auto common = innermost.find(later[i].name);
    if (common == innermost.end() || isOneLine(earlier[common->second], later[i])) continue;
    grouping.earlier.site = common->second;
    grouping.later.site = i;
    return;
  }
}

// This is FNV-1a. Baselines store the result, so it must be the same in every build.
std::string digestOf(std::string_view text) {
  uint64_t hash = 0xcbf29ce484222325;
  for (const unsigned char byte : text) hash = (hash ^ byte) * 0x100000001b3;
  return hex(hash >> 16 | uint64_t{1} << 47).substr(2);
}

}  // namespace

Grouping groupingOf(const Finding& finding) {
  const std::vector<NamedFrame> earlier = namedFramesOf(finding.earlier);
  const std::vector<NamedFrame> later = namedFramesOf(finding.later);
  Grouping grouping{{}, {}, atCaller(earlier), atCaller(later)};
  moveSitesToParting(grouping, earlier, later);

  std::string names;
  std::string lines;
  const auto add = [&](const Side& side, const std::vector<NamedFrame>& frames,
                       Grouping::Frames at) {
    const std::string call = side.call ? side.call->name : "";
    if (frames.empty() || frames[at.site].name.empty()) {
      // With no function to go by, only findings about the same data are one group.
      names += std::string(nameOf(finding.kind)) + "\n" + finding.buffer + "\n" + side.on + "\n" +
               side.label + "\n" + call + "\n";
      return;
    }
    names += frames[at.site].name + "\n" + (at.site > at.caller ? frames[at.site - 1].name : call) +
             "\n";
    lines += frames[at.site].line + "\n";
  };
  add(finding.earlier, earlier, grouping.earlier);
  add(finding.later, later, grouping.later);
  grouping.fingerprint = digestOf(names);
  grouping.group = digestOf(names + lines);
  return grouping;
}

}  // namespace hostfence
