#pragma once

#include <cstdlib>
#include <cstring>
#include <string_view>

#include "attach/runtime/api/devices.h"

// NVML, which programs ask about GPUs without starting CUDA. A device's handle is its ordinal plus
// one.
namespace hostfence::runtime::api {

inline constexpr Code kNvmlInvalidArgument{2};
inline constexpr Code kNvmlNotFound{6};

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
  call.require(uuid != nullptr, kNvmlInvalidArgument);
  const std::string_view text = uuid;
  const int index =
      text.size() == kStart.size() + 1 && text.starts_with(kStart) ? text.back() - '1' : -1;
  call.require(index >= 0 && index < Machine::ofProcess().devices, kNvmlNotFound);
  nvmlDeviceAt(call, index, device);
}

// PyTorch asks for a device by its address, and for its processes, to word an out-of-memory error.
inline void nvmlDeviceAtAddress(ApiCall& call, const char* address, Handle* device) {
  call.require(address != nullptr, kNvmlInvalidArgument);
  const char* colon = std::strchr(address, ':');
  const long bus = colon ? std::strtol(colon + 1, nullptr, 16) : -1;
  int index = Machine::ofProcess().devices - 1;
  while (index >= 0 && factsOf(call, index).bus != bus) --index;
  call.require(index >= 0, kNvmlNotFound);
  nvmlDeviceAt(call, index, device);
}

// A real driver lists none either where it cannot see the processes, as in a container.
inline void nvmlProcesses(ApiCall& call, Handle device, unsigned* count, void* /*processes*/) {
  ordinalOf(call, device);
  give(call, count, 0U);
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
