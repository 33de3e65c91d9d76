#pragma once

#include "attach/ggml/abi/api.h"
#include "attach/ggml/tracking/attachment.h"

namespace hostfence::ggml {

// Adds the virtual GPUs that the options ask for to ggml's registry, once. They compute with `cpu`,
// through `cpuTable`, which must not be hooked: the work that they give it is not the host's.
void registerVirtualDevices(Attachment& attachment, Dev* cpu, const DevTable& cpuTable,
                            const RegistryApi& ggml);

}  // namespace hostfence::ggml
