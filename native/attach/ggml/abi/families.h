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

// What a backend does beyond ggml's contract. A backend that is not known gets the defaults, which
// assume no wait.
struct FamilyRules {
  CopyStream copyStream = CopyStream::Unknown;
  bool copiesBetweenDevices = true;
  // A free of pinned memory then waits for all the devices, and any other for its own.
  bool bufferFreeWaits = false;
  bool backendFreeWaits = false;
  // These two say that an asynchronous transfer is complete on return unless its memory is pinned.
  bool pageableUploadWaits = false;
  bool pageableDownloadWaits = false;
  bool pinsForFirstDeviceOnly = false;
  // The program can pin memory of its own, and ggml does not hear of that.
  bool letsProgramPin = false;
  // Tensor parallelism then has no need of ggml's fallback, which is made of copies and additions.
  bool hasOwnAllReduce = false;
};

// `device` may be null.
FamilyRules rulesOf(Dev* device, const Options& options);
// Whether the device can transfer to and from the pinned memory of its backend's host buffers.
bool canUsePinned(Dev* device, const FamilyRules& rules);

// Returns null for a device that has no pinned memory.
BufferType* pinnedTypeOf(Dev* device);
// Whether `table` says that the device computes on its pinned memory.
bool computesOnHost(Dev* device, const DevTable& table);
// Why `host_compute` leaves the device alone, or null if the device can compute on its pinned
// memory although it says that it cannot. `table` has the device's own slots.
const char* whyHostComputeChangesNothing(Dev* device, const DevTable& table);

}  // namespace hostfence::ggml
