#pragma once

#include <cstdint>

#include "attach/ggml/abi/abi.h"
#include "core/options.h"

// What is known of each of ggml's backends, by their source, and cannot be asked of them.
namespace hostfence::ggml {

// Which stream runs an asynchronous copy between two backends.
enum class CopyStream : uint8_t {
  Unknown,
  Source,  // The target's later work then waits for it.
  Target,  // After the source's queued work.
};

CopyStream copyStreamOf(Dev* device, VirtualCopies virtualCopies);
// Null for a device that has no pinned memory.
BufferType* pinnedTypeOf(Dev* device);
// Whether `table` says that the device computes on its pinned memory.
bool computesOnHost(Dev* device, const DevTable& table);
// Why `host_compute` leaves the device alone, or null if the device can compute on its pinned
// memory although it says that it cannot. `table` has the device's own slots.
const char* whyHostComputeChangesNothing(Dev* device, const DevTable& table);

}  // namespace hostfence::ggml
