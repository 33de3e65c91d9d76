#pragma once

#include <cstdint>

#include "attach/ggml/abi/abi.h"
#include "core/options.h"

// Facts about ggml's backends that only their source tells, because no function reports them.
namespace hostfence::ggml {

// The stream that runs an asynchronous copy between two backends.
enum class CopyStream : uint8_t {
  Unknown,
  Source,  // The target's later work then waits for it.
  Target,  // The copy also waits for the source's queued work.
};

CopyStream copyStreamOf(Dev* device, VirtualCopies virtualCopies);
// CUDA and HIP make the host wait in two calls that ggml takes to be no waits: a free waits for the
// device, and a download into pageable memory is complete when it returns. `device` may be null.
bool hasImplicitWaits(Dev* device);

// Returns null for a device that has no pinned memory.
BufferType* pinnedTypeOf(Dev* device);
// Whether `table` says that the device computes on its pinned memory.
bool computesOnHost(Dev* device, const DevTable& table);
// Why `host_compute` leaves the device alone, or null if the device can compute on its pinned
// memory although it says that it cannot. `table` has the device's own slots.
const char* whyHostComputeChangesNothing(Dev* device, const DevTable& table);

}  // namespace hostfence::ggml
