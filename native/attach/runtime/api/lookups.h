#pragma once

#include <algorithm>
#include <cstring>
#include <string>

#include "attach/runtime/api/answers.h"
#include "attach/runtime/model/model.h"
#include "platform/call.h"
#include "platform/libraries.h"

// The calls by which a program looks up the functions of CUDA's driver.
namespace hostfence::runtime::api {

// A program asks for a name with no suffix, and means the latest form of the function.
inline void* driverFunction(const char* name, bool isPerThread) {
  const LibraryHandle driver = holdLibrary("libcuda.so.1");
  if (!driver || !name) return nullptr;
  for (const char* form : {"_v2", ""}) {
    const std::string versioned = name + std::string(form);
    for (const char* suffix : {"_ptsz", "_ptds"}) {
      void* function = isPerThread ? symbolIn(driver, (versioned + suffix).c_str()) : nullptr;
      if (function) return function;
    }
    if (void* function = symbolIn(driver, versioned.c_str())) return function;
  }
  return nullptr;
}

inline void lookUp(ApiCall& call, const char* name, void** function, unsigned long long flags,
                   int* status) {
  constexpr unsigned long long kPerThread = 2;
  give(call, function,
       driverFunction(name, flags == kPerThread || (flags == 0 && call.isPerThread())));
  if (status) *status = *function ? 0 : 1;
}

inline void lookUpVersion(ApiCall& call, const char* name, void** function, int /*version*/,
                          unsigned long long flags, int* status) {
  lookUp(call, name, function, flags, status);
}

inline void lookUpOrFail(ApiCall& call, const char* name, void** function, int /*version*/,
                         unsigned long long flags) {
  lookUp(call, name, function, flags, nullptr);
  call.require(*function != nullptr, Code::NotFound);
}

inline bool isCalledByCompiler() {
  const Stack stack = Stack::capture();
  return std::ranges::any_of(stack.addresses(), [](uintptr_t address) {
    const char* path = pathOfFileAt(reinterpret_cast<const void*>(address));
    return path && (std::strstr(path, "/libnvrtc") || std::strstr(path, "/libnvJitLink"));
  });
}

// Only NVIDIA's own libraries ask for these tables, and their layout is not documented.
inline void refusePrivateTables(ApiCall& call) {
  // NVRTC asks too, but it compiles just as well without them.
  call.require(!isCalledByCompiler(), Code::NotFound);
  call.model().stop(
      "the program asked for the private tables of CUDA's driver, which a virtual runtime lacks. "
      "A static CUDA runtime does that: build with `nvcc -cudart shared` (in CMake, set "
      "CMAKE_CUDA_RUNTIME_LIBRARY to Shared). So do cuDNN, cuFFT, cuSOLVER, cuSPARSE and NCCL: "
      "leave out the part of the program that calls them");
}

}  // namespace hostfence::runtime::api
