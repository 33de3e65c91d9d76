#pragma once

#include <cstddef>

// The part of HIP that hostfence uses, declared here so that it builds with no ROCm. Only scalars
// and handles cross, because HIP's structs change between releases. The engine tests compile these
// lists against HIP's own headers.
namespace hostfence::gpu::hip {

using Result = int;
using Attribute = int;
using CopyKind = int;
using CaptureMode = int;
using Stream = void*;
using Event = void*;
using Module = void*;
using Function = void*;
using Graph = void*;
using Executable = void*;
using RtcProgram = void*;

inline constexpr Attribute kIntegrated = 16;
inline constexpr CopyKind kInferDirection = 4;
inline constexpr CaptureMode kRelaxedCapture = 2;
inline constexpr unsigned kHostPortable = 0x1;
inline constexpr unsigned kHostMapped = 0x2;
inline constexpr unsigned kHostCoherent = 0x40000000;
inline constexpr unsigned kAttachGlobal = 0x1;
inline constexpr unsigned kNonBlocking = 0x1;
inline constexpr unsigned kNoTiming = 0x2;
inline constexpr unsigned kReleaseToSystem = 0x80000000;

// The one struct. The versioned function hipGetDevicePropertiesR0600 fixes its layout.
inline constexpr size_t kPropertiesSize = 1472;
inline constexpr size_t kArchitectureOffset = 1160;

// Each returns a Result. hipGetErrorName and hipGetDevicePropertiesR0600 are bound apart.
#define HOSTFENCE_HIP_FUNCTIONS(X)                                                               \
  X(hipInit, unsigned)                                                                           \
  X(hipRuntimeGetVersion, int*)                                                                  \
  X(hipGetDeviceCount, int*)                                                                     \
  X(hipSetDevice, int)                                                                           \
  X(hipDeviceGetName, char*, int, int)                                                           \
  X(hipDeviceGetAttribute, int*, Attribute, int)                                                 \
  X(hipDeviceGetPCIBusId, char*, int, int)                                                       \
  X(hipMemGetInfo, size_t*, size_t*)                                                             \
  X(hipHostMalloc, void**, size_t, unsigned)                                                     \
  X(hipHostGetDevicePointer, void**, void*, unsigned)                                            \
  X(hipHostFree, void*)                                                                          \
  X(hipMalloc, void**, size_t)                                                                   \
  X(hipMallocManaged, void**, size_t, unsigned)                                                  \
  X(hipFree, void*)                                                                              \
  X(hipStreamCreateWithFlags, Stream*, unsigned)                                                 \
  X(hipStreamWaitEvent, Stream, Event, unsigned)                                                 \
  X(hipStreamDestroy, Stream)                                                                    \
  X(hipMemcpyAsync, void*, const void*, size_t, CopyKind, Stream)                                \
  X(hipMemsetAsync, void*, int, size_t, Stream)                                                  \
  X(hipEventCreateWithFlags, Event*, unsigned)                                                   \
  X(hipEventRecord, Event, Stream)                                                               \
  X(hipEventQuery, Event)                                                                        \
  X(hipEventDestroy, Event)                                                                      \
  X(hipModuleLoadData, Module*, const void*)                                                     \
  X(hipModuleGetFunction, Function*, Module, const char*)                                        \
  X(hipModuleLaunchKernel, Function, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, \
    unsigned, Stream, void**, void**)                                                            \
  X(hipModuleUnload, Module)                                                                     \
  X(hipStreamBeginCapture, Stream, CaptureMode)                                                  \
  X(hipStreamEndCapture, Stream, Graph*)                                                         \
  X(hipGraphInstantiateWithFlags, Executable*, Graph, unsigned long long)                        \
  X(hipGraphLaunch, Executable, Stream)                                                          \
  X(hipGraphDestroy, Graph)                                                                      \
  X(hipGraphExecDestroy, Executable)

#define HOSTFENCE_HIPRTC_FUNCTIONS(X)                                                            \
  X(hiprtcCreateProgram, RtcProgram*, const char*, const char*, int, const char**, const char**) \
  X(hiprtcCompileProgram, RtcProgram, int, const char**)                                         \
  X(hiprtcGetProgramLogSize, RtcProgram, size_t*)                                                \
  X(hiprtcGetProgramLog, RtcProgram, char*)                                                      \
  X(hiprtcGetCodeSize, RtcProgram, size_t*)                                                      \
  X(hiprtcGetCode, RtcProgram, char*)

}  // namespace hostfence::gpu::hip
