// The only symbols that the preloaded library exports. They stand in front of ggml's own just to
// learn of its devices, backends and buffers; the checking is done in the tables of those.

#include <array>
#include <atomic>
#include <cstdlib>
#include <span>

#include "ggml/attachment.h"
#include "ggml/buffers.h"
#include "ggml/process.h"
#include "ggml/side_table.h"
#include "ggml/tensors.h"

namespace hostfence::ggml {
namespace {

// A call must get through unchanged even to a ggml whose signatures we do not know. None of these
// takes a float or a struct, so passing on more words than any has does that.
using Word = uintptr_t;
using Arguments = std::array<Word, 10>;
#define HOSTFENCE_WORDS(type) \
  type a, type b, type c, type d, type e, type f, type g, type h, type i, type j

class Interposed {
 public:
  constexpr explicit Interposed(const char* name) : name_(name) {}

  Definition definitionFor(const void* caller) {
    if (void* function = global_) return {function, globalCopy_};
    // With private copies of ggml, it depends on who calls.
    auto& bySite = SideTable<void, Site>::get();
    if (const auto site = bySite.find(caller); site && site->callee == this) return site->real;

    Definition real = globalDefinition(name_);
    if (real.function) {
      globalCopy_ = real.copy;
      global_ = real.function;
      return real;
    }
    real = privateDefinition(name_, caller);
    // Somebody found this symbol with dlsym and called it, in a process that has no ggml.
    if (!real.function) std::abort();
    bySite.put(caller, std::make_shared<Site>(Site{this, real}));
    return real;
  }

 private:
  struct Site {
    const Interposed* callee;
    Definition real;
  };

  const char* name_;
  std::atomic<void*> global_{nullptr};
  std::atomic<Copy> globalCopy_{nullptr};
};

Word forward(const Definition& real, const Arguments& arguments, void (*before)(const Arguments&),
             void (*after)(Word result)) {
  const bool attached = attachTo(real.copy);
  if (attached && before) before(arguments);
  const Word result =
      std::apply(reinterpret_cast<Word (*)(HOSTFENCE_WORDS(Word))>(real.function), arguments);
  if (attached && after) after(result);
  return result;
}

void onRegistry(const Arguments& /*arguments*/) { hookRegistry(); }

template <size_t... kPositions>
void onBackends(const Arguments& arguments) {
  (adoptBackend(reinterpret_cast<Backend*>(arguments[kPositions])), ...);
}

void onScheduler(const Arguments& arguments) {
  const auto count = static_cast<size_t>(static_cast<int>(arguments[2]));
  for (Backend* backend : std::span(reinterpret_cast<Backend**>(arguments[0]), count)) {
    adoptBackend(backend);
  }
}

void onTensor(const Arguments& arguments) {
  if (const auto* tensor = reinterpret_cast<const Tensor*>(arguments[0]))
    hookBuffer(bufferOf(*tensor));
}

void onAllocated(Word buffer) { hookBuffer(reinterpret_cast<Buffer*>(buffer)); }
void onFree(const Arguments& arguments) { onBufferFree(reinterpret_cast<Buffer*>(arguments[0])); }

[[gnu::constructor]] void refuseStaticGgml() {
  if (!linksGgmlStatically()) return;
  Process::get().noteNotAttached("it links ggml statically; build it with -DBUILD_SHARED_LIBS=ON");
}

[[gnu::destructor]] void finishAtExit() {
  if (Process* process = Process::ifStarted()) process->finish();
}

}  // namespace

#define HOSTFENCE_INTERPOSE(name, before, after)                               \
  extern "C" [[gnu::visibility("default")]] Word name(HOSTFENCE_WORDS(Word)) { \
    static constinit Interposed interposed(#name);                             \
    return forward(interposed.definitionFor(__builtin_return_address(0)),      \
                   {a, b, c, d, e, f, g, h, i, j}, before, after);             \
  }

// NOLINTBEGIN(readability-identifier-naming): these are ggml's names.
HOSTFENCE_INTERPOSE(ggml_backend_dev_count, onRegistry, nullptr)
HOSTFENCE_INTERPOSE(ggml_backend_dev_get, onRegistry, nullptr)
HOSTFENCE_INTERPOSE(ggml_backend_dev_by_name, onRegistry, nullptr)
HOSTFENCE_INTERPOSE(ggml_backend_dev_by_type, onRegistry, nullptr)
HOSTFENCE_INTERPOSE(ggml_backend_reg_count, onRegistry, nullptr)
HOSTFENCE_INTERPOSE(ggml_backend_reg_by_name, onRegistry, nullptr)
HOSTFENCE_INTERPOSE(ggml_backend_init_by_name, onRegistry, nullptr)
HOSTFENCE_INTERPOSE(ggml_backend_init_by_type, onRegistry, nullptr)
HOSTFENCE_INTERPOSE(ggml_backend_init_best, onRegistry, nullptr)

// Every way in which a program can first give a backend work.
HOSTFENCE_INTERPOSE(ggml_backend_sched_new, onScheduler, nullptr)
HOSTFENCE_INTERPOSE(ggml_backend_graph_compute, onBackends<0>, nullptr)
HOSTFENCE_INTERPOSE(ggml_backend_graph_compute_async, onBackends<0>, nullptr)
HOSTFENCE_INTERPOSE(ggml_backend_tensor_set_async, onBackends<0>, nullptr)
HOSTFENCE_INTERPOSE(ggml_backend_tensor_get_async, onBackends<0>, nullptr)
HOSTFENCE_INTERPOSE(ggml_backend_tensor_set_2d_async, onBackends<0>, nullptr)
HOSTFENCE_INTERPOSE(ggml_backend_tensor_get_2d_async, onBackends<0>, nullptr)
HOSTFENCE_INTERPOSE(ggml_backend_tensor_copy_async, (onBackends<0, 1>), nullptr)
HOSTFENCE_INTERPOSE(ggml_backend_event_wait, onBackends<0>, nullptr)
HOSTFENCE_INTERPOSE(ggml_backend_event_record, onBackends<1>, nullptr)

// Inside ggml any of these may be inlined, so a buffer is also hooked when a stream first uses it.
HOSTFENCE_INTERPOSE(ggml_backend_buft_alloc_buffer, nullptr, onAllocated)
HOSTFENCE_INTERPOSE(ggml_backend_alloc_buffer, nullptr, onAllocated)
HOSTFENCE_INTERPOSE(ggml_backend_tensor_set, onTensor, nullptr)
HOSTFENCE_INTERPOSE(ggml_backend_tensor_get, onTensor, nullptr)
// A buffer's own `free` slot cannot be hooked.
HOSTFENCE_INTERPOSE(ggml_backend_buffer_free, onFree, nullptr)
// NOLINTEND(readability-identifier-naming)

}  // namespace hostfence::ggml
