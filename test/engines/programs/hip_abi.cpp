// Compiles only if hip_api.h agrees with HIP's headers.
#include <hip/hip_runtime_api.h>
#include <hip/hiprtc.h>

#include "device/gpu/hip_api.h"
#include "device/gpu/runtime.h"
#include "same_abi.h"

namespace ours = hostfence::gpu::hip;

namespace runtime {
ADOPT(Result, hipError_t);
ADOPT(Attribute, hipDeviceAttribute_t);
ADOPT(CopyKind, hipMemcpyKind);
ADOPT(CaptureMode, hipStreamCaptureMode);
ADOPT(Stream, hipStream_t);
ADOPT(Event, hipEvent_t);
ADOPT(Module, hipModule_t);
ADOPT(Function, hipFunction_t);
ADOPT(Graph, hipGraph_t);
ADOPT(Executable, hipGraphExec_t);
HOSTFENCE_HIP_FUNCTIONS(CHECK_PROTOTYPE)
static_assert(std::is_same_v<decltype(hipGetErrorName), const char*(Result)>);
}  // namespace runtime

namespace compiler {
ADOPT(Result, hiprtcResult);
ADOPT(RtcProgram, hiprtcProgram);
HOSTFENCE_HIPRTC_FUNCTIONS(CHECK_PROTOTYPE)
}  // namespace compiler

static_assert(hostfence::gpu::kSuccess == hipSuccess);
static_assert(hostfence::gpu::kSuccess == HIPRTC_SUCCESS);
static_assert(hostfence::gpu::kOutOfMemory == hipErrorOutOfMemory);
static_assert(hostfence::gpu::kNotReady == hipErrorNotReady);
static_assert(ours::kIntegrated == hipDeviceAttributeIntegrated);
static_assert(ours::kInferDirection == hipMemcpyDefault);
static_assert(ours::kRelaxedCapture == hipStreamCaptureModeRelaxed);
static_assert(ours::kHostPortable == hipHostMallocPortable);
static_assert(ours::kHostMapped == hipHostMallocMapped);
static_assert(ours::kHostCoherent == hipHostMallocCoherent);
static_assert(ours::kAttachGlobal == hipMemAttachGlobal);
static_assert(ours::kNonBlocking == hipStreamNonBlocking);
static_assert(ours::kNoTiming == hipEventDisableTiming);
static_assert(ours::kReleaseToSystem == hipEventReleaseToSystem);

#if HIP_VERSION_MAJOR >= 6
static_assert(ours::kPropertiesSize == sizeof(hipDeviceProp_tR0600));
static_assert(ours::kArchitectureOffset == offsetof(hipDeviceProp_tR0600, gcnArchName));
static_assert(
    std::is_same_v<decltype(hipGetDevicePropertiesR0600), hipError_t(hipDeviceProp_tR0600*, int)>);
#endif
