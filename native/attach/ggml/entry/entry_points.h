#pragma once

#include <array>
#include <cstdint>

#include "attach/ggml/abi/copies.h"

// The functions of ggml that hostfence stands in front of, preloaded or linked. That is just to
// learn of its devices, backends and buffers; the checking is done in the tables of those.
namespace hostfence::ggml {

// A call must get through unchanged even to a ggml whose signatures we do not know. None of these
// takes a float or a struct, so passing on more words than any has does that.
using Word = uintptr_t;
using Arguments = std::array<Word, 10>;
#define HOSTFENCE_WORDS(type) \
  type a, type b, type c, type d, type e, type f, type g, type h, type i, type j

// A sight says what a call of an entry point lets hostfence see. A linked copy of hostfence passes
// these to a preloaded one, so they keep their numbers.
enum class Sight : int {
  Registry,
  Scheduler,
  FirstBackend,
  SecondBackend,
  BothBackends,
  NewBuffer,
  Tensor,
  FreedBuffer,
  EvalCallback
};

Word forward(const Definition& real, Sight sight, const Arguments& arguments);

// CMakeLists.txt reads the names from here, for the linker's --wrap.
#define HOSTFENCE_ENTRY_POINTS(ENTRY)                                                             \
  ENTRY(ggml_backend_dev_count, Registry)                                                         \
  ENTRY(ggml_backend_dev_get, Registry)                                                           \
  ENTRY(ggml_backend_dev_by_name, Registry)                                                       \
  ENTRY(ggml_backend_dev_by_type, Registry)                                                       \
  ENTRY(ggml_backend_reg_count, Registry)                                                         \
  ENTRY(ggml_backend_reg_by_name, Registry)                                                       \
  ENTRY(ggml_backend_init_by_name, Registry)                                                      \
  ENTRY(ggml_backend_init_by_type, Registry)                                                      \
  ENTRY(ggml_backend_init_best, Registry)                                                         \
  /* Every way in which a program can first give a backend work. */                               \
  ENTRY(ggml_backend_sched_new, Scheduler)                                                        \
  ENTRY(ggml_backend_graph_compute, FirstBackend)                                                 \
  ENTRY(ggml_backend_graph_compute_async, FirstBackend)                                           \
  ENTRY(ggml_backend_tensor_set_async, FirstBackend)                                              \
  ENTRY(ggml_backend_tensor_get_async, FirstBackend)                                              \
  ENTRY(ggml_backend_tensor_set_2d_async, FirstBackend)                                           \
  ENTRY(ggml_backend_tensor_get_2d_async, FirstBackend)                                           \
  ENTRY(ggml_backend_tensor_copy_async, BothBackends)                                             \
  ENTRY(ggml_backend_event_wait, FirstBackend)                                                    \
  ENTRY(ggml_backend_event_record, SecondBackend)                                                 \
  /* Such a callback reads results that no use count shows. */                                    \
  ENTRY(ggml_backend_sched_set_eval_callback, EvalCallback)                                       \
  /* Inside ggml these may be inlined, so a buffer is also hooked when a stream first uses it. */ \
  ENTRY(ggml_backend_buft_alloc_buffer, NewBuffer)                                                \
  ENTRY(ggml_backend_alloc_buffer, NewBuffer)                                                     \
  ENTRY(ggml_backend_tensor_set, Tensor)                                                          \
  ENTRY(ggml_backend_tensor_get, Tensor)                                                          \
  /* Most buffers' own `free` slot cannot be hooked. */                                           \
  ENTRY(ggml_backend_buffer_free, FreedBuffer)

class Attachment;
// The attachment is made on first use. Everything below the entry points is given it.
Attachment& processAttachment();

}  // namespace hostfence::ggml

// How hostfence::ggml reaches the hooks: its own, or those of a preloaded library. They are no
// public API, but two versions of hostfence may meet at them.
extern "C" {
// `lookUp` finds the functions of the linked ggml. Returns whether calls are to be passed on.
[[gnu::visibility("default")]] bool hostfence_ggml_link(hostfence::ggml::LookUp lookUp);
[[gnu::visibility("default")]] uintptr_t hostfence_ggml_call(void* function, const void* copy,
                                                             int sight, const uintptr_t* arguments);
}
