#include "core/check/finding.h"

#include <cstdlib>

namespace hostfence {

const char* nameOf(Kind kind) {
  switch (kind) {
    case Kind::WriteAfterRead: return "write-after-read";
    case Kind::ReadAfterWrite: return "read-after-write";
    case Kind::WriteAfterWrite: return "write-after-write";
    case Kind::FreeInFlight: return "free-in-flight";
    case Kind::UseAfterFree: return "use-after-free";
  }
  std::abort();
}

const char* nameOf(Mode mode) {
  switch (mode) {
    case Mode::Read: return "read";
    case Mode::Write: return "write";
    case Mode::Free: return "free";
  }
  std::abort();
}

const char* nameOf(GuardKind guard) {
  switch (guard) {
    case GuardKind::None: return "none";
    case GuardKind::Compare: return "compare";
    case GuardKind::Trap: return "trap";
  }
  std::abort();
}

}  // namespace hostfence
