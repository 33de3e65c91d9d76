#pragma once

#include "attach/ggml/virtual/memory.h"

// A stream of the virtual device, as a ggml backend. Its graphs run on ggml's own CPU kernels.
namespace hostfence::ggml {

// Takes ownership of `cpu`, which must not be hooked: its work is the device's, not the host's.
Backend* createVirtualBackend(VirtualMemory& memory, Dev* device, Backend* cpu);
void setVirtualBackendThreads(Backend* backend, int threads);

Event* createVirtualEvent(Dev* device);
void freeVirtualEvent(Dev* device, Event* event);
void synchronizeVirtualEvent(Dev* device, Event* event);

}  // namespace hostfence::ggml
