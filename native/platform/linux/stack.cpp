#include <algorithm>
#include <array>
#include <map>
#include <string_view>

#include "base/text.h"
#include "platform/call.h"
#include "platform/fork.h"
#include "platform/large_stack.h"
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

// The frames at each address that has been asked for, since a lookup takes milliseconds or more.
class FrameCache {
 public:
  explicit FrameCache(Stack::Detail detail) : detail_(detail) {}

  std::vector<std::string> describe(std::span<const uintptr_t> addresses) {
    std::vector<Site> sites;
    for (const uintptr_t address : addresses) {
      CodeFile file = codeFileAt(address);
      sites.emplace_back(std::move(file.path), address - file.bias);
    }

    const std::lock_guard lock(mutex_);
    std::map<std::string, std::vector<uintptr_t>> unknown;
    for (const Site& site : sites) {
      if (!frames_.contains(site)) unknown[site.first].push_back(site.second);
    }
    // Demangling needs more stack than the caller's thread may have.
    for (const auto& file : unknown) onLargeStack([&] { lookUp(file.first, file.second); });

    std::vector<std::string> result;
    for (const Site& site : sites) {
      const std::vector<std::string>& frames = frames_.at(site);
      result.insert(result.end(), frames.begin(), frames.end());
    }
    return result;
  }

 private:
  // A file and an offset. An address may be another library's after a dlclose.
  using Site = std::pair<std::string, uintptr_t>;

  void lookUp(const std::string& path, std::span<const uintptr_t> offsets) {
    const std::string name = path.substr(path.rfind('/') + 1);
    if (isOwnLibrary(path, name)) {
      for (const uintptr_t offset : offsets) frames_.try_emplace({path, offset});
      return;
    }
    const std::vector<std::string> symbols = symbolsAt(path, offsets);
    std::map<uintptr_t, std::vector<SourceLine>> lines;
    if (detail_ == Stack::Detail::Lines && !path.empty()) lines = sourceLinesAt(path, offsets);
    for (size_t i = 0; i < offsets.size(); ++i) {
      const std::string site = (name.empty() ? "" : name + "+") + hex(offsets[i]);
      frames_[{path, offsets[i]}] = framesOf(symbols[i], lines[offsets[i]], site);
    }
  }

  const Stack::Detail detail_;
  Mutex mutex_;
  std::map<Site, std::vector<std::string>> frames_;
};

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

std::vector<std::string> Stack::describe(Detail detail) const {
  if (addresses_.empty()) return frames_;
  const ForkHold hold;  // The loader has locks of its own, and so has a static variable.
  // Never destroyed, because the last report is written at exit.
  static auto* const names = new FrameCache(Detail::Names);
  static auto* const lines = new FrameCache(Detail::Lines);
  FrameCache& cache = *(detail == Detail::Names ? names : lines);
  if (frames_.empty()) return cache.describe(addresses_);
  std::vector<std::string> all = cache.describe(belowPython(addresses_));
  all.insert(all.end(), frames_.begin(), frames_.end());
  return all;
}

}  // namespace hostfence
