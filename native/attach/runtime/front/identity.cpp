// The one thing in which the fronts of a library differ, such as those of two releases.
#include "attach/runtime/front/export.h"

namespace hostfence::runtime {

extern const Front kFront;
constinit const Front kFront{Library::HOSTFENCE_LIBRARY, HOSTFENCE_MAJOR, HOSTFENCE_REAL_NAME};

}  // namespace hostfence::runtime
