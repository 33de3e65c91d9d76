// The only symbols that the preloaded library exports. They stand in front of ggml's own just to
// learn when there is a ggml to attach to, and when a buffer goes.

#include <cstdlib>
#include <mutex>

#include "ggml/api.h"
#include "ggml/buffers.h"
#include "ggml/hooks.h"
#include "ggml/process.h"
#include "ggml/virtual/device.h"

namespace hostfence::ggml {
namespace {

enum class Attachment : uint8_t { NotTried, Failed, Attached };

Attachment tryToAttach() {
  std::string problem = loadApi();
  if (!problem.empty()) {
    Process::get().noteNotAttached(std::move(problem));
    return Attachment::Failed;
  }
  Process::get().noteAttached();
  return Attachment::Attached;
}

// Runs at every look into the registry, because backends can be loaded at any time.
void attach() {
  static constinit std::mutex mutex;
  static constinit Attachment attachment = Attachment::NotTried;
  static constinit thread_local bool attaching = false;
  if (attaching) return;
  const std::lock_guard lock(mutex);
  attaching = true;

  if (attachment == Attachment::NotTried) attachment = tryToAttach();
  for (size_t i = 0; attachment == Attachment::Attached && i < api().deviceCount(); ++i) {
    Dev* device = api().deviceAt(i);
    if (Process::get().options().virtualIgpu && device->table.type(device) == DevType::Cpu) {
      registerVirtualDevice(device);
    }
    hookDevice(device);
  }
  attaching = false;
}

template <auto Interposer>
auto realOf(const char* name) {
  static const auto real = reinterpret_cast<decltype(Interposer)>(findSymbol(name));
  // Somebody found this symbol with dlsym and called it, in a process that has no ggml.
  if (!real) std::abort();
  return real;
}

template <auto Interposer>
auto attachedRealOf(const char* name) {
  attach();
  return realOf<Interposer>(name);
}

[[gnu::destructor]] void finishAtExit() {
  if (Process* process = Process::ifStarted()) process->finish();
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): these are ggml's names.
#pragma GCC visibility push(default)
extern "C" {

#define HOSTFENCE_ATTACHED(function) attachedRealOf<function>(#function)

size_t ggml_backend_dev_count() { return HOSTFENCE_ATTACHED(ggml_backend_dev_count)(); }
size_t ggml_backend_reg_count() { return HOSTFENCE_ATTACHED(ggml_backend_reg_count)(); }

Dev* ggml_backend_dev_by_name(const char* name) {
  return HOSTFENCE_ATTACHED(ggml_backend_dev_by_name)(name);
}

Dev* ggml_backend_dev_by_type(DevType type) {
  return HOSTFENCE_ATTACHED(ggml_backend_dev_by_type)(type);
}

Backend* ggml_backend_init_by_name(const char* name, const char* params) {
  return HOSTFENCE_ATTACHED(ggml_backend_init_by_name)(name, params);
}

Backend* ggml_backend_init_by_type(DevType type, const char* params) {
  return HOSTFENCE_ATTACHED(ggml_backend_init_by_type)(type, params);
}

Backend* ggml_backend_init_best() { return HOSTFENCE_ATTACHED(ggml_backend_init_best)(); }

// A buffer's own `free` slot cannot be hooked.
void ggml_backend_buffer_free(Buffer* buffer) {
  onBufferFree(buffer);
  realOf<ggml_backend_buffer_free>(__func__)(buffer);
}

}  // extern "C"
#pragma GCC visibility pop
// NOLINTEND(readability-identifier-naming)

}  // namespace hostfence::ggml
