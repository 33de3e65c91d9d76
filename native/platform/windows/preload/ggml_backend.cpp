// The library that `hostfence run` names in GGML_BACKEND_PATH. ggml loads it as the last of its
// backends, and it then gets in front of ggml's entry points.
#include <array>
#include <atomic>
#include <string_view>

#include "attach/ggml/abi/api.h"
#include "attach/ggml/entry/entry_points.h"
#include "attach/ggml/hooks/hooks.h"
#include "platform/process.h"
#include "platform/windows/image.h"
#include "platform/windows/imports.h"

namespace hostfence::ggml {
namespace {

struct Redirected {
  const char* name;
  Sight sight;
  std::atomic<void*> real{nullptr};
};

#define HOSTFENCE_DESCRIBE(name, sight) Redirected{#name, Sight::sight},
constinit std::array redirected{HOSTFENCE_ENTRY_POINTS(HOSTFENCE_DESCRIBE)};
constinit std::atomic<Copy> attachedCopy{nullptr};

void redirectEntryPoints();

template <size_t kIndex>
Word inFrontOf(HOSTFENCE_WORDS(Word)) {
  const Redirected& entry = redirected[kIndex];
  // The program may have loaded more libraries that call ggml. It looks for its devices, or makes a
  // scheduler, before it computes with them.
  if (entry.sight == Sight::Registry || entry.sight == Sight::Scheduler)
    processAttachment().attemptToHook(entry.name, redirectEntryPoints);
  return forward({entry.real, attachedCopy}, entry.sight, {a, b, c, d, e, f, g, h, i, j});
}

template <size_t... kIndices>
constexpr auto frontsOf(std::index_sequence<kIndices...> /*indices*/) {
  return std::array{&inFrontOf<kIndices>...};
}

void redirectEntryPoints() {
  constexpr auto kFronts = frontsOf(std::make_index_sequence<redirected.size()>());
  redirectImports([&](std::string_view name, void* current) -> void* {
    if (!name.starts_with("ggml_backend_")) return nullptr;
    for (size_t i = 0; i < redirected.size(); ++i) {
      if (redirected[i].name == name && redirected[i].real == current)
        return reinterpret_cast<void*>(kFronts[i]);
    }
    return nullptr;
  });
}

// ggml's files have other names in some builds, so they are known by what they export.
bool attachToLoadedCopies(Attachment& attachment) {
  for (HMODULE module : Image::all()) {
    const Image image(module);
    const Copy copy = image ? symbolIn(module, "ggml_backend_buffer_init") : nullptr;
    if (copy && attachTo(attachment, copy)) attachedCopy = copy;
  }
  if (!nextSymbol("ggml_backend_buffer_init")) {
    attachment.noteNotAttached(
        "it links ggml statically, which hostfence can follow only on Linux; build it with "
        "-DBUILD_SHARED_LIBS=ON -DGGML_BACKEND_DL=ON");
  }
  return attachedCopy != nullptr;
}

// GGML_BACKEND_PATH takes one library, so that of the user's own is passed on in another variable.
void loadDisplacedBackend() {
  // ggml expects the path in the code page that its own getenv gives.
  const char* path = std::getenv("HOSTFENCE_GGML_BACKEND_PATH");
  auto* const load = reinterpret_cast<Registry* (*)(const char*)>(nextSymbol("ggml_backend_load"));
  if (path && load) load(path);
}

constexpr RegistryTable kNoDevices{
    .name = [](Registry*) { return "hostfence"; },
    .deviceCount = [](Registry*) -> size_t { return 0; },
    .device = [](Registry*, size_t) -> Dev* { return nullptr; },
    .extension = nullptr,
};

Registry* onLoad() {
  Image::pinOwn();  // ggml unloads a library that gives no registry.
  loadDisplacedBackend();
  Attachment& attachment = processAttachment();
  attachment.noteMissedInnerCalls();
  attachment.attemptToHook("ggml_backend_init", [&] {
    const bool isFirst = attachedCopy == nullptr;
    if (!attachToLoadedCopies(attachment)) return;
    for (Redirected& entry : redirected) entry.real = findSymbol(attachedCopy, entry.name);
    redirectEntryPoints();
    hookRegistry(attachment);
    if (isFirst) attachment.logIfProtecting(std::string("attached to ") + programName());
  });
  static Registry registry{layout.apiVersion, kNoDevices, nullptr};
  return attachedCopy != nullptr ? &registry : nullptr;
}

}  // namespace
}  // namespace hostfence::ggml

extern "C" {

// NOLINTNEXTLINE(readability-identifier-naming): ggml calls it by this name.
__declspec(dllexport) hostfence::ggml::Registry* ggml_backend_init() {
  return hostfence::ggml::onLoad();
}

// By this a copy of hostfence that the program links knows to pass its calls on to this one.
__declspec(dllexport) void hostfence_preloaded() {}
}
