// hostfence::ggml. The linker's --wrap sends the program's calls to ggml's entry points here, which
// works where ggml is part of the same file and no preloaded library can get in front of it.

#include <string_view>
#include <tuple>

#include "attach/ggml/entry/entry_points.h"

// api.cpp and probe.cpp look up these functions, apart from entry points.
// clang-format off
#define HOSTFENCE_CALLED(FUNCTION) \
  FUNCTION(ggml_add) FUNCTION(ggml_backend_buffer_clear) \
  FUNCTION(ggml_backend_buffer_get_base) FUNCTION(ggml_backend_buffer_get_size) \
  FUNCTION(ggml_backend_buffer_get_type) FUNCTION(ggml_backend_buffer_get_usage) \
  FUNCTION(ggml_backend_buft_get_alignment) FUNCTION(ggml_backend_buft_get_device) \
  FUNCTION(ggml_backend_buft_is_host) FUNCTION(ggml_backend_buft_name) \
  FUNCTION(ggml_backend_dev_backend_reg) FUNCTION(ggml_backend_dev_host_buffer_type) \
  FUNCTION(ggml_backend_dev_init) FUNCTION(ggml_backend_dev_supports_buft) \
  FUNCTION(ggml_backend_dev_type) FUNCTION(ggml_backend_event_free) \
  FUNCTION(ggml_backend_event_new) FUNCTION(ggml_backend_event_synchronize) \
  FUNCTION(ggml_backend_free) FUNCTION(ggml_backend_get_device) \
  FUNCTION(ggml_backend_register) FUNCTION(ggml_backend_synchronize) \
  FUNCTION(ggml_backend_tensor_memset) FUNCTION(ggml_blck_size) \
  FUNCTION(ggml_build_forward_expand) FUNCTION(ggml_free) \
  FUNCTION(ggml_get_data) FUNCTION(ggml_get_name) \
  FUNCTION(ggml_init) FUNCTION(ggml_new_graph_custom) \
  FUNCTION(ggml_new_tensor_1d) FUNCTION(ggml_op_name) \
  FUNCTION(ggml_tensor_overhead) FUNCTION(ggml_type_size) \
  FUNCTION(ggml_type_name) FUNCTION(ggml_version) FUNCTION(ggml_view_1d)
// clang-format on

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): the linker's and
// ggml's.
extern "C" {
// Weak, so that a ggml that lacks one still links, and is refused with the reason when it runs. A
// weak reference takes nothing out of an archive, so the two below are strong: between them they
// bring in the objects that have the rest.
#define HOSTFENCE_DECLARE(name) [[gnu::weak]] void name();
#define HOSTFENCE_DECLARE_REAL(name, sight) HOSTFENCE_DECLARE(__real_##name)
HOSTFENCE_CALLED(HOSTFENCE_DECLARE)
HOSTFENCE_ENTRY_POINTS(HOSTFENCE_DECLARE_REAL)
void ggml_backend_buffer_init();
void ggml_backend_reg_get();
}

namespace hostfence::ggml {
namespace {

void* lookUp(const char* name) {
  struct Known {
    std::string_view name;
    void (*function)();
  };
#define HOSTFENCE_KNOW(function) Known{#function, function},
#define HOSTFENCE_KNOW_REAL(function, sight) Known{#function, __real_##function},
  for (const Known& known :
       {HOSTFENCE_KNOW(ggml_backend_buffer_init) HOSTFENCE_KNOW(ggml_backend_reg_get)
            HOSTFENCE_CALLED(HOSTFENCE_KNOW) HOSTFENCE_ENTRY_POINTS(HOSTFENCE_KNOW_REAL)}) {
    if (known.name == name) return reinterpret_cast<void*>(known.function);
  }
  return nullptr;
}

// Not before the first call, so that the program can still set its own options with setenv.
bool isEngaged() {
  static const bool engaged = hostfence_ggml_link(lookUp);
  return engaged;
}

// Beside a shared ggml there may never be a call, and the program must not pass for checked.
[[gnu::constructor]] void noticeSharedGgml() {
  if (!areInOneFile(reinterpret_cast<void*>(&lookUp),
                    reinterpret_cast<void*>(&ggml_backend_buffer_init)))
    isEngaged();
}

Word pass(void (*real)(), Sight sight, const Arguments& arguments) {
  void* function = reinterpret_cast<void*>(real);
  if (!isEngaged()) {
    return std::apply(reinterpret_cast<Word (*)(HOSTFENCE_WORDS(Word))>(function), arguments);
  }
  return hostfence_ggml_call(function, reinterpret_cast<Copy>(&ggml_backend_buffer_init),
                             static_cast<int>(sight), arguments.data());
}

}  // namespace

// Not hidden: the linker also wraps the references of a shared library that the program needs.
#define HOSTFENCE_WRAP(name, sight)                                                       \
  extern "C" [[gnu::visibility("protected")]] Word __wrap_##name(HOSTFENCE_WORDS(Word)) { \
    return pass(__real_##name, Sight::sight, {a, b, c, d, e, f, g, h, i, j});             \
  }
HOSTFENCE_ENTRY_POINTS(HOSTFENCE_WRAP)
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

}  // namespace hostfence::ggml
