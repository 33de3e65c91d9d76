#pragma once

#include "ggml/abi.h"

namespace hostfence::ggml {

// Adds the virtual integrated GPU to ggml's registry, once. It computes with `cpu`, which must not
// be hooked yet.
void registerVirtualDevice(Dev* cpu);

}  // namespace hostfence::ggml
