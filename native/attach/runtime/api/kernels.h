#pragma once

#include <array>
#include <cstring>

#include "attach/runtime/api/allocations.h"
#include "attach/runtime/api/order.h"
#include "attach/runtime/kernels/registry.h"
#include "attach/runtime/model/launches.h"

// The calls that compilers emit for kernels and device variables, and modules and launches.
namespace hostfence::runtime::api {

struct FatBinary {
  unsigned magic;
  unsigned version;
  const void* image;
};

// CUDA's container is not documented, so only HIP's is read.
inline void* registerBinary(ApiCall& call, const FatBinary* binary) {
  void* module = call.isVirtual() ? newHandle() : reinterpret_cast<void*>(call.forwardForResult());
  Registry::ofProcess().addModule(module, call.isHip() ? binary->image : nullptr, true);
  return module;
}

using Unused = void*;

inline void registerKernel(ApiCall& /*call*/, Handle module, const void* function, Unused,
                           const char* symbol, int /*threadLimit*/, Unused, Unused, Unused, Unused,
                           Unused) {
  Registry::ofProcess().addKernel(function, module, symbol);
}

inline void registerVariable(ApiCall& /*call*/, Handle /*module*/, const void* variable, Unused,
                             Unused, int /*isExternal*/, size_t size) {
  Registry::ofProcess().addVariable(variable, size);
}

inline void registerCudaManaged(ApiCall& call, Handle /*module*/, void** address, Unused, Unused,
                                int /*isExternal*/, size_t size) {
  allocate<MemoryKind::Managed>(call, address, size);
}

inline void registerHipManaged(ApiCall& call, Handle /*module*/, void** address,
                               const void* initial, Unused, size_t size) {
  allocate<MemoryKind::Managed>(call, address, size);
  if (size > 0) std::memcpy(*address, initial, size);
}

inline bool initializeModule(ApiCall& /*call*/) { return true; }

inline void kernelOfFunction(ApiCall& call, Handle* kernel, const void* function) {
  Registry::ofProcess().addAlias(created(call, kernel), function);
}

struct Configuration {
  Grid blocks;
  Grid threads;
  size_t sharedBytes;
  Handle stream;
};

// A kernel's argument may itself launch a kernel, so configurations nest.
inline constinit thread_local std::array<Configuration, 16> configurations{};
inline constinit thread_local size_t configurationDepth = 0;

inline void pushConfiguration(ApiCall& call, Grid blocks, Grid threads, size_t sharedBytes,
                              Handle stream) {
  if (configurationDepth == configurations.size()) call.unsupported("launches that nest 17 deep");
  configurations[configurationDepth++] = {blocks, threads, sharedBytes, stream};
}

inline void popConfiguration(ApiCall& call, Grid* blocks, Grid* threads, size_t* sharedBytes,
                             Handle* stream) {
  call.require(configurationDepth > 0, Code::InvalidConfiguration);
  const Configuration& last = configurations[--configurationDepth];
  *blocks = last.blocks;
  *threads = last.threads;
  *sharedBytes = last.sharedBytes;
  *stream = last.stream;
}

// HIP's cooperative launch has a narrower `Size`.
template <typename Size = size_t>
void launch(ApiCall& call, const void* function, Grid blocks, Grid threads, void** arguments,
            Size /*sharedBytes*/, Handle stream) {
  submitKernel(call, {function, blocks, threads, arguments}, stream);
}

inline void launchConfigured(ApiCall& call, const Configuration* given, const void* function,
                             void** arguments) {
  if (!given) call.refuse(Code::InvalidValue);
  submitKernel(call, {function, given->blocks, given->threads, arguments}, given->stream);
}

inline void launchFromModule(ApiCall& call, Handle function, unsigned blocksX, unsigned blocksY,
                             unsigned blocksZ, unsigned threadsX, unsigned threadsY,
                             unsigned threadsZ, unsigned /*sharedBytes*/, Handle stream,
                             void** arguments, void** extra) {
  submitKernel(
      call,
      {function, {blocksX, blocksY, blocksZ}, {threadsX, threadsY, threadsZ}, arguments, extra},
      stream);
}

// HIP's extended launches, which rocBLAS uses, may record an event on either side of the kernel.
inline void launchBetween(ApiCall& call, const void* function, Grid blocks, Grid threads,
                          void** arguments, size_t /*sharedBytes*/, Handle stream, Handle start,
                          Handle stop, int /*flags*/) {
  if (start) record(call, start, stream);
  submitKernel(call, {function, blocks, threads, arguments}, stream);
  if (stop) record(call, stop, stream);
}

// This one counts its grid in threads, which only has to be legal here.
inline void launchFromModuleBetween(ApiCall& call, Handle function, unsigned x, unsigned y,
                                    unsigned z, unsigned threadsX, unsigned threadsY,
                                    unsigned threadsZ, size_t /*sharedBytes*/, Handle stream,
                                    void** arguments, void** extra, Handle start, Handle stop,
                                    unsigned /*flags*/) {
  if (start) record(call, start, stream);
  launchFromModule(call, function, x, y, z, threadsX, threadsY, threadsZ, 0, stream, arguments,
                   extra);
  if (stop) record(call, stop, stream);
}

struct DriverConfiguration {
  Grid blocks;
  Grid threads;
  unsigned sharedBytes;
  Handle stream;
};

inline void launchFromModuleConfigured(ApiCall& call, const DriverConfiguration* given,
                                       Handle function, void** arguments, void** extra) {
  if (!given) call.refuse(Code::InvalidValue);
  submitKernel(call, {function, given->blocks, given->threads, arguments, extra}, given->stream);
}

inline void loadModule(ApiCall& call, Handle* module, const void* image) {
  call.require(image != nullptr);
  Registry::ofProcess().addModule(created(call, module), call.isHip() ? image : nullptr, false);
}

inline void loadModuleWithOptions(ApiCall& call, Handle* module, const void* image,
                                  unsigned /*count*/, Unused, Unused) {
  loadModule(call, module, image);
}

inline void findKernel(ApiCall& call, Handle* function, Handle module, const char* symbol) {
  call.require(symbol != nullptr);
  Registry::ofProcess().addKernel(created(call, function), module, symbol);
}

// Every kernel is said to be a small one. Later releases append to CUDA's struct.
struct CudaKernelAttributes {
  size_t sharedBytes = 0, constantBytes = 0, localBytes = 0;
  int mostThreads = 1024, registers = 32, ptxVersion = 86, binaryVersion = 86;
  int cacheMode = 0, mostDynamicSharedBytes = 49152, sharedCarveOut = -1;
};

struct HipKernelAttributes {
  int binaryVersion = 115, cacheMode = 0;
  size_t constantBytes = 0, localBytes = 0;
  int mostDynamicSharedBytes = 49152, mostThreads = 1024, registers = 32, sharedCarveOut = 0;
  int ptxVersion = 0;
  size_t sharedBytes = 0;
};

template <typename Attributes>
void kernelAttributes(ApiCall& call, Attributes* output) {
  give(call, output, {});
}

// Attribute 0 is the most threads of a block, and 4 the registers of a thread.
inline void kernelAttribute(ApiCall& call, int* output, int attribute) {
  give(call, output, attribute == 0 ? 1024 : attribute == 4 ? 32 : 0);
}

inline void bestBlockSize(ApiCall& call, int* blocks, int* threads) {
  give(call, blocks, 20);
  give(call, threads, 256);
}

}  // namespace hostfence::runtime::api
