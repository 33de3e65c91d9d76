// The functions of one vendor's library. The build turns a list in `names` into HOSTFENCE_NAMES.
#include "attach/runtime/front/export.h"

namespace hostfence::runtime {

extern const Front kFront;

#define HOSTFENCE_EXPORT(name)                                                   \
  extern "C" [[gnu::visibility("default")]] Word name(HOSTFENCE_SIXTEEN(Word)) { \
    static constinit Export self{#name, &kFront};                                \
    return hostfence_runtime_enter(&self)(HOSTFENCE_SIXTEEN());                  \
  }

#include HOSTFENCE_NAMES

}  // namespace hostfence::runtime
