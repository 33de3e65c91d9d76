#pragma once

#include <algorithm>

#include "attach/runtime/entry/api_call.h"
#include "core/options.h"
#include "platform/mapping.h"

namespace hostfence::runtime {

// The GPUs that the virtual runtime shows. Asking about them does not start checking.
struct Machine {
  int devices;
  bool isIntegrated;
  uint64_t memory;  // Each device has this many bytes.

  // Ends the process if the options are bad.
  static const Machine& ofProcess();

  void requireDevice(ApiCall& call, int device) const {
    call.require(device >= 0 && device < devices, Code::InvalidDevice);
  }
};

// The device that this thread has chosen last.
inline constinit thread_local int currentDevice = 0;

// Gives a new handle of the virtual runtime. It is aligned, and clear of the small numbers that
// stand for the default streams.
inline Handle newHandle() {
  static constinit std::atomic<uintptr_t> last{uintptr_t{1} << 16};
  return reinterpret_cast<Handle>(last += alignof(std::max_align_t));
}

// Forwards a call that makes an object, and returns the object's handle.
inline Handle created(ApiCall& call, Handle* output) {
  call.require(output != nullptr);
  call.forward();
  return call.isVirtual() ? *output = newHandle() : *output;
}

}  // namespace hostfence::runtime
