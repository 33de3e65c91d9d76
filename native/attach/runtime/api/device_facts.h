#pragma once

#include <array>
#include <cstddef>

// The facts that a virtual GPU gives about itself, and where each vendor wants them. Any other
// property or attribute is 0, which for a feature means that it is absent. The engine tests compile
// these lists against the vendors' headers.
namespace hostfence::runtime {

// The struct of a device's properties differs with the vendor and the release.
enum PropertyLayout : size_t { kCuda12, kCuda13, kHipR0000, kHipR0600 };

inline constexpr std::array<size_t, 4> kPropertiesSizes{1032, 1008, 792, 1472};
inline constexpr std::array<int, 4> kArchitectureOffsets{-1, -1, 396, 1160};

// Each row has a field, its type and value, and its offset in each layout, or -1.
#define HOSTFENCE_DEVICE_PROPERTIES(X)                             \
  X(uuid.bytes[15], char, gpu.bus, 271, 271, -1, 271)              \
  X(totalGlobalMem, size_t, gpu.memory, 288, 288, 256, 288)        \
  X(sharedMemPerBlock, size_t, 49152, 296, 296, 264, 296)          \
  X(regsPerBlock, int, 65536, 304, 304, 272, 304)                  \
  X(warpSize, int, 32, 308, 308, 276, 308)                         \
  X(memPitch, size_t, 2147483647, 312, 312, 712, 312)              \
  X(maxThreadsPerBlock, int, 1024, 320, 320, 280, 320)             \
  X(maxThreadsDim[0], int, 1024, 324, 324, 284, 324)               \
  X(maxThreadsDim[1], int, 1024, 328, 328, 288, 328)               \
  X(maxThreadsDim[2], int, 64, 332, 332, 292, 332)                 \
  X(maxGridSize[0], int, 2147483647, 336, 336, 296, 336)           \
  X(maxGridSize[1], int, 65535, 340, 340, 300, 340)                \
  X(maxGridSize[2], int, 65535, 344, 344, 304, 344)                \
  X(clockRate, int, 1500000, 348, -1, 308, 348)                    \
  X(totalConstMem, size_t, 65536, 352, 352, 320, 352)              \
  X(major, int, gpu.major, 360, 360, 328, 360)                     \
  X(minor, int, gpu.minor, 364, 364, 332, 364)                     \
  X(textureAlignment, size_t, 512, 368, 368, 720, 368)             \
  X(deviceOverlap, int, 1, 384, -1, -1, 384)                       \
  X(multiProcessorCount, int, 20, 388, 384, 336, 388)              \
  X(integrated, int, gpu.isIntegrated, 396, 388, 652, 396)         \
  X(canMapHostMemory, int, 1, 400, 392, 388, 400)                  \
  X(concurrentKernels, int, 1, 576, 560, 360, 576)                 \
  X(pciBusID, int, gpu.bus, 584, 568, 368, 584)                    \
  X(asyncEngineCount, int, 2, 600, 584, -1, 600)                   \
  X(unifiedAddressing, int, 1, 604, 588, -1, 604)                  \
  X(memoryClockRate, int, 4000000, 608, -1, 312, 608)              \
  X(memoryBusWidth, int, 256, 612, 592, 316, 612)                  \
  X(l2CacheSize, int, 2097152, 616, 596, 340, 616)                 \
  X(maxThreadsPerMultiProcessor, int, 1536, 624, 604, 344, 624)    \
  X(streamPrioritiesSupported, int, 1, 628, 608, -1, 628)          \
  X(sharedMemPerMultiprocessor, size_t, 102400, 640, 624, -1, 640) \
  X(regsPerMultiprocessor, int, 65536, 648, 632, -1, 648)          \
  X(managedMemory, int, 1, 652, 636, 772, 652)                     \
  X(concurrentManagedAccess, int, 1, 676, 656, 780, 676)           \
  X(canUseHostPointerForRegisteredMem, int, 1, 684, 664, -1, 684)  \
  X(sharedMemPerBlockOptin, size_t, 101376, 696, 672, -1, 696)     \
  X(maxBlocksPerMultiProcessor, int, 16, 712, 688, -1, 712)        \
  X(hostRegisterSupported, int, 1, 728, 704, -1, 728)              \
  X(memoryPoolsSupported, int, 1, 744, 720, -1, 744)               \
  X(maxSharedMemoryPerMultiProcessor, size_t, 65536, -1, -1, 376, 1416)

// Each row has an attribute's value, and then its name and number in CUDA and in HIP.
#define HOSTFENCE_DEVICE_ATTRIBUTES(X)                                                     \
  X(1024, MaxThreadsPerBlock, 1, MaxThreadsPerBlock, 56)                                   \
  X(1024, MaxBlockDimX, 2, MaxBlockDimX, 26)                                               \
  X(1024, MaxBlockDimY, 3, MaxBlockDimY, 27)                                               \
  X(64, MaxBlockDimZ, 4, MaxBlockDimZ, 28)                                                 \
  X(2147483647, MaxGridDimX, 5, MaxGridDimX, 29)                                           \
  X(65535, MaxGridDimY, 6, MaxGridDimY, 30)                                                \
  X(65535, MaxGridDimZ, 7, MaxGridDimZ, 31)                                                \
  X(49152, MaxSharedMemoryPerBlock, 8, MaxSharedMemoryPerBlock, 74)                        \
  X(65536, TotalConstantMemory, 9, TotalConstantMemory, 83)                                \
  X(32, WarpSize, 10, WarpSize, 87)                                                        \
  X(2147483647, MaxPitch, 11, MaxPitch, 58)                                                \
  X(65536, MaxRegistersPerBlock, 12, MaxRegistersPerBlock, 71)                             \
  X(1500000, ClockRate, 13, ClockRate, 5)                                                  \
  X(512, TextureAlignment, 14, TextureAlignment, 81)                                       \
  X(1, GpuOverlap, 15, DeviceOverlap, 12)                                                  \
  X(20, MultiProcessorCount, 16, MultiprocessorCount, 63)                                  \
  X(gpu.isIntegrated, Integrated, 18, Integrated, 16)                                      \
  X(1, CanMapHostMemory, 19, CanMapHostMemory, 3)                                          \
  X(1, ConcurrentKernels, 31, ConcurrentKernels, 8)                                        \
  X(gpu.bus, PciBusId, 33, PciBusId, 67)                                                   \
  X(4000000, MemoryClockRate, 36, MemoryClockRate, 60)                                     \
  X(256, GlobalMemoryBusWidth, 37, MemoryBusWidth, 59)                                     \
  X(2097152, L2CacheSize, 38, L2CacheSize, 19)                                             \
  X(1536, MaxThreadsPerMultiProcessor, 39, MaxThreadsPerMultiProcessor, 57)                \
  X(2, AsyncEngineCount, 40, AsyncEngineCount, 2)                                          \
  X(1, UnifiedAddressing, 41, UnifiedAddressing, 85)                                       \
  X(gpu.major, ComputeCapabilityMajor, 75, ComputeCapabilityMajor, 23)                     \
  X(gpu.minor, ComputeCapabilityMinor, 76, ComputeCapabilityMinor, 61)                     \
  X(1, StreamPrioritiesSupported, 78, StreamPrioritiesSupported, 78)                       \
  X(102400, MaxSharedMemoryPerMultiprocessor, 81, MaxSharedMemoryPerMultiprocessor, 10002) \
  X(65536, MaxRegistersPerMultiprocessor, 82, MaxRegistersPerMultiprocessor, 72)           \
  X(1, ManagedMemory, 83, ManagedMemory, 24)                                               \
  X(1, ConcurrentManagedAccess, 89, ConcurrentManagedAccess, 9)                            \
  X(1, CanUseHostPointerForRegisteredMem, 91, CanUseHostPointerForRegisteredMem, 4)        \
  X(101376, MaxSharedMemoryPerBlockOptin, 97, SharedMemPerBlockOptin, 75)                  \
  X(16, MaxBlocksPerMultiprocessor, 106, MaxBlocksPerMultiProcessor, 25)                   \
  X(1, MemoryPoolsSupported, 115, MemoryPoolsSupported, 88)

}  // namespace hostfence::runtime
