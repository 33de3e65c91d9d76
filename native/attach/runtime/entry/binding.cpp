#include "attach/runtime/entry/binding.h"

#include <algorithm>
#include <array>
#include <map>
#include <utility>

#include "platform/fork.h"
#include "platform/libraries.h"

namespace hostfence::runtime {
namespace {

// Packagers rename a runtime, as in `libcudart-d0da41ae.so.12`. HIP's releases share one front.
bool isRealLibrary(const Front& front, std::string_view path) {
  const std::string_view wanted = front.realName;
  const std::string_view file = path.substr(path.rfind('/') + 1);
  const size_t stem = wanted.find('.');
  if (!file.starts_with(wanted.substr(0, stem)) || file.find_first_of(".-") != stem) return false;
  return front.library != Library::CudaRuntime || file.ends_with(".so") ||
         file.find(wanted.substr(stem)) != std::string_view::npos;
}

// The runtime may have been loaded privately, where a search of the next libraries would miss it.
void* realFunction(const Front& front, const std::string& name) {
  for (const std::string& path : loadedLibraries()) {
    if (!isRealLibrary(front, path)) continue;
    const LibraryHandle library = holdLibrary(path.c_str());
    if (void* function = library ? symbolIn(library, name.c_str()) : nullptr) return function;
  }
  return nullptr;
}

bool changesMemoryOrOrder(std::string_view name) {
  constexpr auto kSigns = std::to_array<std::string_view>(
      {"Memcpy", "Memset", "Synchronize", "Launch", "StreamWait", "EventRecord", "BeginCapture",
       "GraphAdd", "GraphRemove", "DestroyNode", "SetParams", "SetEnabled", "CaptureDependencies"});
  return !name.ends_with("GetParams") && std::ranges::any_of(kSigns, [&](std::string_view sign) {
    return name.find(sign) != std::string_view::npos;
  });
}

// A lookup that names no version reaches the first of CUDA's fronts, whichever release is loaded.
const Front* frontFor(const Front& reached, const std::string& name) {
  static constexpr Front kOlder{Library::CudaRuntime, 12, "libcudart.so.12"};
  static constexpr Front kNewer{Library::CudaRuntime, 13, "libcudart.so.13"};
  if (reached.library != Library::CudaRuntime || !reached.realName || realFunction(reached, name))
    return &reached;
  return reached.major == kOlder.major ? &kNewer : &kOlder;
}

Binding bindAnew(const Front& reached, std::string_view exported) {
  const Front& front = *frontFor(reached, std::string(exported));
  Binding binding{&front, std::string(exported), false, nullptr, nullptr, false};
  if (front.realName) binding.real = realFunction(front, binding.name);
  for (const std::string_view suffix : {"_ptsz", "_ptds", "_spt"}) {
    if (!exported.ends_with(suffix)) continue;
    binding.name.resize(exported.size() - suffix.size());
    binding.isPerThread = true;
  }
  const Row* row = findRow(front, binding.name);
  if (row && (!front.realName || (row->isFollowed && binding.real)))
    binding.handler = row->handler();
  binding.isMissed = !row && binding.real && changesMemoryOrOrder(binding.name);
  return binding;
}

}  // namespace

const Binding& bind(const Front& front, std::string_view name) {
  using Key = std::pair<const Front*, std::string>;
  static constinit Mutex mutex;
  static constinit std::map<Key, Binding>* known = nullptr;  // The map is never destroyed.
  Key key{&front, name};
  {
    const std::lock_guard lock(mutex);
    if (!known) known = new std::map<Key, Binding>;
    if (const auto found = known->find(key); found != known->end()) return found->second;
  }
  // The loader's lock must not be taken under ours: a library's constructor calls here under it.
  Binding binding = bindAnew(front, name);
  const std::lock_guard lock(mutex);
  return known->try_emplace(std::move(key), std::move(binding)).first->second;
}

}  // namespace hostfence::runtime
