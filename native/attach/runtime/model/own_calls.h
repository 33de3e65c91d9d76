#pragma once

#include "attach/runtime/entry/api_call.h"

namespace hostfence::runtime {

// The functions that hostfence itself calls in a runtime. The three libraries have them with the
// same parameters and flags.
struct OwnCalls {
  const char *allocatePinned, *freePinned, *allocateManaged, *free, *createEvent, *destroyEvent,
      *record, *waitForEvent, *waitForStream, *exchangeCaptureMode, *clearError;
};

inline const OwnCalls& ownCallsFor(const ApiCall& call) {
  static constexpr OwnCalls kOfCuda{"cudaHostAlloc",
                                    "cudaFreeHost",
                                    "cudaMallocManaged",
                                    "cudaFree",
                                    "cudaEventCreateWithFlags",
                                    "cudaEventDestroy",
                                    "cudaEventRecord",
                                    "cudaEventSynchronize",
                                    "cudaStreamSynchronize",
                                    "cudaThreadExchangeStreamCaptureMode",
                                    "cudaGetLastError"};
  static constexpr OwnCalls kOfDriver{"cuMemHostAlloc",
                                      "cuMemFreeHost",
                                      "cuMemAllocManaged",
                                      "cuMemFree_v2",
                                      "cuEventCreate",
                                      "cuEventDestroy_v2",
                                      "cuEventRecord",
                                      "cuEventSynchronize",
                                      "cuStreamSynchronize",
                                      "cuThreadExchangeStreamCaptureMode",
                                      nullptr};
  static constexpr OwnCalls kOfHip{"hipHostMalloc",           "hipHostFree",
                                   "hipMallocManaged",        "hipFree",
                                   "hipEventCreateWithFlags", "hipEventDestroy",
                                   "hipEventRecord",          "hipEventSynchronize",
                                   "hipStreamSynchronize",    "hipThreadExchangeStreamCaptureMode",
                                   "hipGetLastError"};
  if (call.isHip()) return kOfHip;
  return call.front().library == Library::CudaDriver ? kOfDriver : kOfCuda;
}

// The program must not find a failure that hostfence has dealt with among its own.
inline void clearLastError(const ApiCall& call) {
  if (const char* function = ownCallsFor(call).clearError) call.issue(function);
}

}  // namespace hostfence::runtime
