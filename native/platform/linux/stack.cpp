#include <algorithm>
#include <array>
#include <map>
#include <string_view>

#include "base/text.h"
#include "platform/call.h"
#include "platform/fork.h"
#include "platform/frames.h"
#include "platform/libraries.h"
#include "platform/linux/python_frames.h"
#include "platform/linux/symbols.h"

namespace hostfence {
namespace {

bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

// Linked statically, hostfence shares a file with the program, so only names tell them apart.
bool isOwnSymbol(std::string_view symbol) {
  if (symbol.starts_with("hostfence_") || symbol.starts_with("__wrap_ggml_")) return true;
  if (!symbol.starts_with("_Z")) return false;
  symbol.remove_prefix(std::min(symbol.size(), symbol.find_first_not_of("_ZNK")));
  // A lambda is named after the function that holds it, with that name's length in front.
  if (symbol.find("hostfence_") == 2) return true;
  // The standard library's templates are ours if they are made for our types. A type of the public
  // header, in hostfence::v1, may be in one of the program's.
  return symbol.starts_with("9hostfence") ||
         (symbol.starts_with("St") && contains(symbol, "9hostfence") &&
          !contains(symbol, "9hostfence2v1"));
}

bool isOwnLibrary(std::string_view path, std::string_view name) {
  return name.starts_with("libhostfence.so") || name == "libhostfence_preload.so" ||
         path.substr(0, path.size() - name.size()).ends_with("/hostfence-runtime/");
}

// These headers and generated files lie between a call and the program's own line.
bool isWrapper(const SourceLine& line) {
  constexpr auto kPlaces = std::to_array<std::string_view>(
      {"/hostfence.hpp:", "/cuda_runtime.h:", "/crt/device_functions.h:", "/crt/host_runtime.h:",
       ".cudafe1.", "/hip_runtime_api.h:"});
  return contains(line.symbol, "__device_stub__") ||
         std::ranges::any_of(kPlaces,
                             [&](std::string_view place) { return contains(line.place, place); });
}

std::vector<std::string> framesOf(const std::string& symbol, const std::vector<SourceLine>& lines,
                                  const std::string& site) {
  if (isOwnSymbol(symbol)) return {};
  if (lines.empty()) return {symbol.empty() ? site : demangled(symbol) + " (" + site + ")"};
  std::vector<std::string> frames;
  for (const SourceLine& line : lines) {
    if (isWrapper(line)) continue;
    // Debug information may have only the bare name. And for an inlined function that has no
    // linker's name, addr2line gives that of the function that holds it.
    const bool isOutermost = &line == &lines.back() && !symbol.empty();
    const std::string name = isOutermost             ? symbol
                             : line.symbol == symbol ? "inlined code"
                                                     : line.symbol;
    frames.push_back(demangled(name) + " at " + line.place + " (" + site + ")");
  }
  return frames;
}

// Gives the frames of the program's own native code that Python has called.
std::vector<uintptr_t> belowPython(std::span<const uintptr_t> addresses) {
  std::vector<uintptr_t> kept;
  for (const uintptr_t address : addresses) {
    const CodeFile file = codeFileAt(address);
    if (python::isInterpreter(file)) break;
    if (!python::isPlumbing(file.path)) kept.push_back(address);
  }
  return kept;
}

}  // namespace

std::vector<Frames> framesIn(const std::string& path, std::span<const uintptr_t> offsets,
                             Stack::Detail detail) {
  std::vector<Frames> frames(offsets.size());
  const std::string name = path.substr(path.rfind('/') + 1);
  if (isOwnLibrary(path, name)) return frames;
  const std::vector<std::string> symbols = symbolsAt(path, offsets);
  std::map<uintptr_t, std::vector<SourceLine>> lines;
  if (detail == Stack::Detail::Lines && !path.empty()) lines = sourceLinesAt(path, offsets);
  for (size_t i = 0; i < offsets.size(); ++i) {
    const std::string site = (name.empty() ? "" : name + "+") + hex(offsets[i]);
    frames[i] = framesOf(symbols[i], lines[offsets[i]], site);
  }
  return frames;
}

std::vector<std::string> Stack::describe(Detail detail) const {
  if (addresses_.empty()) return frames_;
  if (frames_.empty()) return framesAt(addresses_, detail);
  const ForkHold hold;  // The loader has locks of its own.
  Frames all = framesAt(belowPython(addresses_), detail);
  all.insert(all.end(), frames_.begin(), frames_.end());
  return all;
}

// A file that has lost a function's symbol does not say where that function ends.
bool Stack::hasUnnamedFunctionThatMentions(std::string_view /*text*/) const { return false; }

}  // namespace hostfence
