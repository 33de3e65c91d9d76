#pragma once

#include <atomic>
#include <cstdint>

#include "attach/runtime/entry/api_call.h"

// `allocation=overflow`: what does not fit on a device goes to managed memory, which is the host's
// RAM.
namespace hostfence::runtime {

// Until this is set, the answers of a real runtime need no correction.
inline constinit std::atomic<bool> hasOverflowed{false};

// Call after a device has refused an allocation for want of memory. Returns whether `output` now
// has managed memory, in which case the program's call succeeds.
bool allocateAsOverflow(ApiCall& call, void** output, uint64_t size);

}  // namespace hostfence::runtime
