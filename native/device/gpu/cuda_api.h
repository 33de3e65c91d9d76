#pragma once

#include <cstddef>

// The part of CUDA's driver API that hostfence uses, declared here so that it builds with no CUDA.
// The engine tests compile this list against cuda.h.
namespace hostfence::gpu::cuda {

using Result = int;
using Attribute = int;
using CaptureMode = int;
using Address = unsigned long long;
using Context = void*;
using Stream = void*;
using Event = void*;
using Module = void*;
using Function = void*;
using Graph = void*;
using Executable = void*;

inline constexpr Attribute kIntegrated = 18;
inline constexpr Attribute kCapabilityMajor = 75;
inline constexpr Attribute kCapabilityMinor = 76;
inline constexpr CaptureMode kRelaxedCapture = 2;
inline constexpr unsigned kHostPortable = 0x1;
inline constexpr unsigned kHostMapped = 0x2;
inline constexpr unsigned kAttachGlobal = 0x1;
inline constexpr unsigned kNonBlocking = 0x1;
inline constexpr unsigned kNoTiming = 0x2;

// Each returns a Result. The names are the library's symbols, suffixes included.
#define HOSTFENCE_CUDA_FUNCTIONS(X)                                                       \
  X(cuInit, unsigned)                                                                     \
  X(cuGetErrorName, Result, const char**)                                                 \
  X(cuDriverGetVersion, int*)                                                             \
  X(cuDeviceGetCount, int*)                                                               \
  X(cuDeviceGet, int*, int)                                                               \
  X(cuDeviceGetName, char*, int, int)                                                     \
  X(cuDeviceGetAttribute, int*, Attribute, int)                                           \
  X(cuDevicePrimaryCtxRetain, Context*, int)                                              \
  X(cuCtxSetCurrent, Context)                                                             \
  X(cuDeviceGetPCIBusId, char*, int, int)                                                 \
  X(cuMemGetInfo_v2, size_t*, size_t*)                                                    \
  X(cuMemHostAlloc, void**, size_t, unsigned)                                             \
  X(cuMemHostGetDevicePointer_v2, Address*, void*, unsigned)                              \
  X(cuMemFreeHost, void*)                                                                 \
  X(cuMemAlloc_v2, Address*, size_t)                                                      \
  X(cuMemAllocManaged, Address*, size_t, unsigned)                                        \
  X(cuMemFree_v2, Address)                                                                \
  X(cuStreamCreate, Stream*, unsigned)                                                    \
  X(cuStreamWaitEvent, Stream, Event, unsigned)                                           \
  X(cuStreamDestroy_v2, Stream)                                                           \
  X(cuMemcpyAsync, Address, Address, size_t, Stream)                                      \
  X(cuMemsetD8Async, Address, unsigned char, size_t, Stream)                              \
  X(cuEventCreate, Event*, unsigned)                                                      \
  X(cuEventRecord, Event, Stream)                                                         \
  X(cuEventQuery, Event)                                                                  \
  X(cuEventDestroy_v2, Event)                                                             \
  X(cuModuleLoadData, Module*, const void*)                                               \
  X(cuModuleGetFunction, Function*, Module, const char*)                                  \
  X(cuLaunchKernel, Function, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, \
    unsigned, Stream, void**, void**)                                                     \
  X(cuModuleUnload, Module)                                                               \
  X(cuStreamBeginCapture_v2, Stream, CaptureMode)                                         \
  X(cuStreamEndCapture, Stream, Graph*)                                                   \
  X(cuGraphInstantiateWithFlags, Executable*, Graph, unsigned long long)                  \
  X(cuGraphLaunch, Executable, Stream)                                                    \
  X(cuGraphDestroy, Graph)                                                                \
  X(cuGraphExecDestroy, Executable)

}  // namespace hostfence::gpu::cuda
