#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "attach/ggml/abi/abi.h"
#include "attach/ggml/abi/api.h"
#include "attach/ggml/tracking/attachment.h"
#include "attach/ggml/virtual/memory.h"

namespace hostfence::ggml {

// Adds the virtual GPUs that the options ask for to ggml's registry, once. They compute with `cpu`,
// through `cpuTable`, which must not be hooked: the work that they give it is not the host's.
void registerVirtualDevices(Attachment& attachment, Dev* cpu, const DevTable& cpuTable,
                            const RegistryApi& ggml);

// A stream of the virtual device, as a ggml backend. Its graphs run on ggml's own CPU kernels.

// Takes ownership of `cpu`, which must not be hooked: its work is the device's, not the host's.
Backend* createVirtualBackend(VirtualMemory& memory, Dev* device, Backend* cpu);
void setVirtualBackendThreads(Backend* backend, int threads);
void enqueueOnVirtualBackend(Backend* backend, std::function<void()> work);
// Gives the function of this name among those that make up a backend's own all-reduce, or null.
void* allReduceFunction(std::string_view name);

Event* createVirtualEvent(Dev* device);
void freeVirtualEvent(Dev* device, Event* event);
void synchronizeVirtualEvent(Dev* device, Event* event);

// ggml's CPU kernels use only a tensor's own bytes, but its CUDA and HIP kernels read past some
// operands, and ROCm leaves the page after an allocation unmapped. This returns how the graph's
// pinned operands would fail on such a GPU, or nothing. Weights are left out, because the virtual
// device lays them out differently from a real one.
std::string faultOnGpu(const Graph& graph);

}  // namespace hostfence::ggml
