#pragma once

#include <string_view>

#include "attach/runtime/api/devices.h"

// NVML, which programs ask about GPUs without starting CUDA. A device's handle is its ordinal plus
// one.
namespace hostfence::runtime::api {

inline constexpr Code kNvmlInvalidArgument{2};

inline int ordinalOf(ApiCall& call, Handle device) {
  const uintptr_t ordinal = addressOf(device) - 1;
  call.require(ordinal < static_cast<uintptr_t>(Machine::ofProcess().devices),
               kNvmlInvalidArgument);
  return static_cast<int>(ordinal);
}

inline void nvmlDeviceAt(ApiCall& call, unsigned index, Handle* device) {
  const auto handle = reinterpret_cast<Handle>(uintptr_t{index} + 1);
  ordinalOf(call, handle);
  give(call, device, handle);
}

// A virtual device's UUID is zeros, and its handle in the last byte.
inline void nvmlDeviceOfUuid(ApiCall& call, const char* uuid, Handle* device) {
  constexpr std::string_view kStart = "GPU-00000000-0000-0000-0000-00000000000";
  constexpr Code kNotFound{6};
  call.require(uuid != nullptr, kNvmlInvalidArgument);
  const std::string_view text = uuid;
  const int index =
      text.size() == kStart.size() + 1 && text.starts_with(kStart) ? text.back() - '1' : -1;
  call.require(index >= 0 && index < Machine::ofProcess().devices, kNotFound);
  nvmlDeviceAt(call, index, device);
}

inline void nvmlName(ApiCall& call, Handle device, char* name, unsigned room) {
  deviceName(call, name, static_cast<int>(room), ordinalOf(call, device));
}

inline void nvmlCapability(ApiCall& call, Handle device, int* major, int* minor) {
  computeCapability(call, major, minor, ordinalOf(call, device));
}

struct NvmlMemory {
  unsigned long long total, free, used;
};

inline void nvmlMemory(ApiCall& call, Handle device, NvmlMemory* memory) {
  const int ordinal = ordinalOf(call, device);
  const uint64_t used =
      call.model().locked([&](Model& model) { return model.memory.bytesOn(ordinal); });
  give(call, memory, {Machine::ofProcess().memory, Machine::ofProcess().memory - used, used});
}

}  // namespace hostfence::runtime::api
