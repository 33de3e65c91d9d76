// Compiles only if the runtime layer's tables agree with the headers of HIP, or of one CUDA
// release.
#include <stdbool.h>

#include <cmath>
#include <cstddef>
#include <cstdio>
#include <cstdlib>
#include <cwchar>
#include <tuple>
#include <type_traits>

#include "attach/runtime/api/handlers.h"

// The headers are read as C, because for C++ they overload some of their functions.
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
#define wchar_t WideCharacter  // NOLINT: C has to declare that type, and in C++ it is a keyword.
#pragma push_macro("__cplusplus")
#undef __cplusplus  // NOLINT
extern "C" {
#ifdef __HIP_PLATFORM_AMD__
#include <hip/hip_runtime_api.h>
#else
#include <cuda.h>
#include <cuda_runtime_api.h>
#if CUDART_VERSION < 13000
#include <cublasLt.h>
#include <cublas_v2.h>
#include <nvml.h>
#endif
#endif
}
#pragma pop_macro("__cplusplus")
#undef wchar_t

// NOLINTBEGIN(bugprone-macro-parentheses, bugprone-sizeof-expression): the macros take names and
// types.
namespace hostfence::runtime::api {

template <typename Type>
constexpr size_t sizeOrZero() {
  if constexpr (std::is_object_v<Type> && requires { sizeof(Type); }) return sizeof(Type);
  return 0;
}

// Ours must be passed as theirs is. Where both point to something known, ours must be no larger,
// and a number must have the same size.
template <typename OursOrReference, typename Theirs>
constexpr bool isPassedAlike() {
  using Ours = std::remove_reference_t<OursOrReference>;
  using OurTarget = std::remove_pointer_t<Ours>;
  constexpr size_t kOurs = sizeOrZero<OurTarget>();
  constexpr size_t kTheirs = sizeOrZero<std::remove_pointer_t<Theirs>>();
  const bool fits = !std::is_pointer_v<Ours> || !std::is_pointer_v<Theirs> || kOurs == 0 ||
                    kTheirs == 0 ||
                    (std::is_class_v<OurTarget> ? kOurs <= kTheirs : kOurs == kTheirs);
  // A word stands for any argument that the handler only has to get past.
  const bool isSkipped = std::is_same_v<Ours, Word> && sizeof(Theirs) <= sizeof(Word);
  return fits && !std::is_floating_point_v<Theirs> && (isSkipped || sizeof(Ours) == sizeof(Theirs));
}

template <bool kIsWhole, typename OurResult, typename... Ours, typename Result, typename... Theirs>
constexpr bool agrees(OurResult (*)(ApiCall&, Ours...), Result (*)(Theirs...)) {
  if constexpr (kIsWhole ? sizeof...(Ours) != sizeof...(Theirs)
                         : sizeof...(Ours) > sizeof...(Theirs)) {
    return false;
  } else {
    return []<size_t... kIndices>(std::index_sequence<kIndices...>) {
      return (isPassedAlike<Ours, std::tuple_element_t<kIndices, std::tuple<Theirs...>>>() && ...);
    }(std::index_sequence_for<Ours...>());
  }
}

#define FOLLOW(name, ...) static_assert(agrees<true>(&__VA_ARGS__, &::name), #name);
#define ANSWER(name, ...) static_assert(agrees<false>(&__VA_ARGS__, &::name), #name);
#define SAME_PLACE(Ours, ours, Theirs, theirs) \
  static_assert(offsetof(Ours, ours) == offsetof(Theirs, theirs))
#define SAME_NUMBER(ours, theirs) \
  static_assert(static_cast<long>(ours) == static_cast<long>(theirs))

#ifdef __HIP_PLATFORM_AMD__
#define VENDOR(name) hip##name
#define ATTRIBUTE(value, cudaName, inCuda, hipName, inHip) \
  SAME_NUMBER(inHip, hipDeviceAttribute##hipName);
using KernelNode = HipKernelNode;
using FillNode = HipFillNode;
using KernelAttributes = HipKernelAttributes;
constexpr PropertyLayout kLayout = HIP_VERSION_MAJOR >= 6 ? kHipR0600 : kHipR0000;
using Properties = hipDeviceProp_t;

HOSTFENCE_HIP(FOLLOW, ANSWER)
#if HIP_VERSION_MAJOR >= 6
HOSTFENCE_HIP_6(FOLLOW, ANSWER)
SAME_NUMBER(3, hipMemoryTypeManaged);
#endif
static_assert(kArchitectureOffsets[kLayout] == offsetof(Properties, gcnArchName));
static_assert(sizeof(HipKernelAttributes) == sizeof(hipFuncAttributes));
SAME_PLACE(HipPointerAttributes, flags, hipPointerAttribute_t, allocationFlags);
SAME_NUMBER(Code::OutOfMemory, hipErrorOutOfMemory);
SAME_NUMBER(PointerAttribute::Device, HIP_POINTER_ATTRIBUTE_DEVICE_ORDINAL);
#else
#define VENDOR(name) cuda##name
#define ATTRIBUTE(value, cudaName, inCuda, ...) SAME_NUMBER(inCuda, cudaDevAttr##cudaName);
using KernelNode = CudaKernelNode;
using FillNode = CudaFillNode;
using KernelAttributes = CudaKernelAttributes;
constexpr PropertyLayout kLayout = CUDART_VERSION >= 13000 ? kCuda13 : kCuda12;
using Properties = cudaDeviceProp;

HOSTFENCE_CUDA_RUNTIME(FOLLOW, ANSWER)
#if CUDART_VERSION >= 13000
HOSTFENCE_CUDA_13_RUNTIME(FOLLOW, ANSWER)
#else
HOSTFENCE_CUDA_12_RUNTIME(FOLLOW, ANSWER)
HOSTFENCE_CUBLAS(FOLLOW, ANSWER)
HOSTFENCE_NVML(FOLLOW, ANSWER)
static_assert(kHeuristicResultSize == sizeof(cublasLtMatmulHeuristicResult_t));
SAME_PLACE(NvmlMemory, used, nvmlMemory_t, used);
SAME_NUMBER(kNvmlInvalidArgument, NVML_ERROR_INVALID_ARGUMENT);
SAME_NUMBER(kNvmlNotFound, NVML_ERROR_NOT_FOUND);
SAME_NUMBER(kNoBlasContext, CUBLAS_STATUS_NOT_INITIALIZED);
#endif
HOSTFENCE_CUDA_DRIVER(FOLLOW, ANSWER)
SAME_PLACE(PeerCopy3d, to, cudaMemcpy3DPeerParms, dstArray);
SAME_PLACE(PeerCopy3d, extent, cudaMemcpy3DPeerParms, extent);
SAME_PLACE(Configuration, stream, cudaLaunchConfig_t, stream);
SAME_PLACE(DriverConfiguration, stream, CUlaunchConfig, hStream);
SAME_PLACE(UpdateResult, node, cudaGraphExecUpdateResultInfo, errorNode);
SAME_PLACE(PointerAttributes, hostPointer, cudaPointerAttributes, hostPointer);
SAME_NUMBER(Code::OutOfMemory, cudaErrorMemoryAllocation);
SAME_NUMBER(PointerAttribute::IsManaged, CU_POINTER_ATTRIBUTE_IS_MANAGED);
SAME_NUMBER(PointerAttribute::Device, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL);
SAME_NUMBER(3, cudaMemoryTypeManaged);
#endif

#define CODE(number, name, ...) SAME_NUMBER(number, VENDOR(Error##name));
HOSTFENCE_CODES(CODE)
HOSTFENCE_DEVICE_ATTRIBUTES(ATTRIBUTE)

template <typename Theirs>
constexpr bool hasOurProperties() {
  bool all = sizeof(Theirs) == kPropertiesSizes[kLayout];
#define PROPERTY(field, type, value, ...)                                                  \
  if constexpr (constexpr int kAt = std::array{__VA_ARGS__}[kLayout];                      \
                requires(Theirs own) { own.field; }) {                                     \
    all = all && kAt == offsetof(Theirs, field) && sizeof(type) == sizeof(Theirs{}.field); \
  } else {                                                                                 \
    all = all && kAt < 0;                                                                  \
  }
  HOSTFENCE_DEVICE_PROPERTIES(PROPERTY)
  return all;
}
static_assert(hasOurProperties<Properties>());

SAME_PLACE(Copy3d, from.start, VENDOR(Memcpy3DParms), srcPos);
SAME_PLACE(Copy3d, to.memory.height, VENDOR(Memcpy3DParms), dstPtr.ysize);
SAME_PLACE(Copy3d, direction, VENDOR(Memcpy3DParms), kind);
SAME_PLACE(KernelNode, function, VENDOR(KernelNodeParams), func);
SAME_PLACE(KernelNode, blocks, VENDOR(KernelNodeParams), gridDim);
SAME_PLACE(KernelNode, threads, VENDOR(KernelNodeParams), blockDim);
SAME_PLACE(KernelNode, arguments, VENDOR(KernelNodeParams), kernelParams);
SAME_PLACE(KernelNode, extra, VENDOR(KernelNodeParams), extra);
SAME_PLACE(FillNode, pitch, VENDOR(MemsetParams), pitch);
SAME_PLACE(FillNode, value, VENDOR(MemsetParams), value);
SAME_PLACE(FillNode, valueSize, VENDOR(MemsetParams), elementSize);
SAME_PLACE(FillNode, width, VENDOR(MemsetParams), width);
SAME_PLACE(FillNode, height, VENDOR(MemsetParams), height);
SAME_PLACE(KernelAttributes, mostThreads, VENDOR(FuncAttributes), maxThreadsPerBlock);
SAME_PLACE(KernelAttributes, sharedCarveOut, VENDOR(FuncAttributes), preferredShmemCarveout);
SAME_NUMBER(Direction::DeviceToHost, VENDOR(MemcpyDeviceToHost));
SAME_NUMBER(Direction::Inferred, VENDOR(MemcpyDefault));
// HIP 5 counted the types of nodes from 1.
#if !defined(HIP_VERSION_MAJOR) || HIP_VERSION_MAJOR >= 6
SAME_NUMBER(Work::Type::HostFunction, VENDOR(GraphNodeTypeHost));
SAME_NUMBER(Work::Type::Empty, VENDOR(GraphNodeTypeEmpty));
#endif
SAME_NUMBER(kNonBlocking, VENDOR(StreamNonBlocking));
SAME_NUMBER(kNoTiming, VENDOR(EventDisableTiming));

}  // namespace hostfence::runtime::api
// NOLINTEND(bugprone-macro-parentheses, bugprone-sizeof-expression)
