#pragma once

#include <stdexcept>

#include "attach/ggml/abi/api.h"

namespace hostfence::ggml {

// Says what differs from every layout that hostfence knows.
struct UnknownLayout : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// ggml has changed its tables without changing its version number. So this watches ggml's own
// functions at work on objects of ours, and sees where they look. Throws UnknownLayout.
Layout probeLayout(Symbols& symbols);

}  // namespace hostfence::ggml
