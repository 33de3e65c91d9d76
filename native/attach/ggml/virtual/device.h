#pragma once

#include "attach/ggml/abi/api.h"

namespace hostfence::ggml {

// Adds the virtual GPUs that the options ask for to ggml's registry, once. They compute with `cpu`.
void registerVirtualDevices(Dev* cpu, const RegistryApi& ggml);

}  // namespace hostfence::ggml
