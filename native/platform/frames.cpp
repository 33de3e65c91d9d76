#include "platform/frames.h"

#include <map>
#include <utility>

#include "platform/fork.h"
#include "platform/large_stack.h"

namespace hostfence {
namespace {

// The frames at each address that has been asked for, since a lookup takes milliseconds or more.
class FrameCache {
 public:
  explicit FrameCache(Stack::Detail detail) : detail_(detail) {}

  Frames describe(std::span<const uintptr_t> addresses) {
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

    Frames result;
    for (const Site& site : sites) {
      const Frames& frames = frames_.at(site);
      result.insert(result.end(), frames.begin(), frames.end());
    }
    return result;
  }

 private:
  // A file and an offset. An address may be another library's once its own is unloaded.
  using Site = std::pair<std::string, uintptr_t>;

  void lookUp(const std::string& path, std::span<const uintptr_t> offsets) {
    std::vector<Frames> found = framesIn(path, offsets, detail_);
    for (size_t i = 0; i < offsets.size(); ++i) frames_[{path, offsets[i]}] = std::move(found[i]);
  }

  const Stack::Detail detail_;
  Mutex mutex_;
  std::map<Site, Frames> frames_;
};

}  // namespace

Frames framesAt(std::span<const uintptr_t> addresses, Stack::Detail detail) {
  const ForkHold hold;  // The loader has locks of its own, and so has a static variable.
  // Never destroyed, because the last report is written at exit.
  static auto* const names = new FrameCache(Stack::Detail::Names);
  static auto* const lines = new FrameCache(Stack::Detail::Lines);
  return (detail == Stack::Detail::Names ? names : lines)->describe(addresses);
}

}  // namespace hostfence
