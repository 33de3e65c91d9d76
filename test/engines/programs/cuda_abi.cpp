// Compiles only if cuda_api.h agrees with CUDA's header.
#include <cuda.h>

#include "device/gpu/cuda_api.h"
#include "device/gpu/runtime.h"
#include "same_abi.h"

namespace ours = hostfence::gpu::cuda;

ADOPT(Result, CUresult);
ADOPT(Attribute, CUdevice_attribute);
ADOPT(CaptureMode, CUstreamCaptureMode);
ADOPT(Address, CUdeviceptr);
ADOPT(Context, CUcontext);
ADOPT(Stream, CUstream);
ADOPT(Event, CUevent);
ADOPT(Module, CUmodule);
ADOPT(Function, CUfunction);
ADOPT(Graph, CUgraph);
ADOPT(Executable, CUgraphExec);
HOSTFENCE_CUDA_FUNCTIONS(CHECK_PROTOTYPE)

// The header renames a function to its current symbol by a macro. The library keeps the old symbol
// too, with an old prototype, so a name of ours that expands is one that lacks its suffix.
#define SPELLING(name) #name
#define CHECK_SUFFIX(name, ...) static_assert(sizeof(#name) == sizeof(SPELLING(name)));
HOSTFENCE_CUDA_FUNCTIONS(CHECK_SUFFIX)

static_assert(hostfence::gpu::kSuccess == CUDA_SUCCESS);
static_assert(hostfence::gpu::kOutOfMemory == CUDA_ERROR_OUT_OF_MEMORY);
static_assert(hostfence::gpu::kNotReady == CUDA_ERROR_NOT_READY);
static_assert(ours::kIntegrated == CU_DEVICE_ATTRIBUTE_INTEGRATED);
static_assert(ours::kCapabilityMajor == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
static_assert(ours::kCapabilityMinor == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
static_assert(ours::kRelaxedCapture == CU_STREAM_CAPTURE_MODE_RELAXED);
static_assert(ours::kHostPortable == CU_MEMHOSTALLOC_PORTABLE);
static_assert(ours::kHostMapped == CU_MEMHOSTALLOC_DEVICEMAP);
static_assert(ours::kAttachGlobal == CU_MEM_ATTACH_GLOBAL);
static_assert(ours::kNonBlocking == CU_STREAM_NON_BLOCKING);
static_assert(ours::kNoTiming == CU_EVENT_DISABLE_TIMING);
