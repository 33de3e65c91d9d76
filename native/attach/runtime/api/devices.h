#pragma once

#include <array>
#include <cstring>
#include <string>

#include "attach/runtime/api/answers.h"
#include "attach/runtime/api/device_facts.h"
#include "attach/runtime/model/model.h"

namespace hostfence::runtime::api {

// The virtual CUDA device has compute capability 8.6, and the HIP one is a gfx1151.
struct GpuFacts {
  uint64_t memory;
  int major;
  int minor;
  int isIntegrated;
  int bus;
};

inline GpuFacts factsOf(ApiCall& call, int device) {
  const Machine& machine = Machine::ofProcess();
  machine.requireDevice(call, device);
  return {machine.memory, call.isHip() ? 11 : 8, call.isHip() ? 5 : 6, machine.isIntegrated,
          device + 1};
}

inline void deviceCount(ApiCall& call, int* count) {
  give(call, count, Machine::ofProcess().devices);
}

inline void getDevice(ApiCall& call, int* device) { give(call, device, currentDevice); }

inline void setDevice(ApiCall& call, int device) {
  if (call.isVirtual()) Machine::ofProcess().requireDevice(call, device);
  call.forward();
  currentDevice = device;
}

inline void deviceAt(ApiCall& call, int* device, int ordinal) {
  Machine::ofProcess().requireDevice(call, ordinal);
  give(call, device, ordinal);
}

inline void deviceName(ApiCall& call, char* name, int room, int device) {
  Machine::ofProcess().requireDevice(call, device);
  giveText(call, name, static_cast<size_t>(std::max(room, 0)), "hostfence virtual GPU");
}

// Programs take two devices with one address for the same.
inline void pciAddress(ApiCall& call, char* address, int room, int device) {
  giveText(call, address, static_cast<size_t>(std::max(room, 0)),
           "0000:0" + std::to_string(factsOf(call, device).bus) + ":00.0");
}

inline void totalMemory(ApiCall& call, size_t* bytes, int device) {
  give(call, bytes, factsOf(call, device).memory);
}

inline void computeCapability(ApiCall& call, int* major, int* minor, int device) {
  give(call, major, factsOf(call, device).major);
  give(call, minor, factsOf(call, device).minor);
}

template <PropertyLayout kLayout>
void properties(ApiCall& call, void* output, int device) {
  const GpuFacts gpu = factsOf(call, device);
  call.require(output != nullptr);
  auto* bytes = static_cast<char*>(std::memset(output, 0, kPropertiesSizes[kLayout]));
  const auto set = [&](auto value, std::array<int, 4> offsets) {
    if (offsets[kLayout] >= 0) std::memcpy(bytes + offsets[kLayout], &value, sizeof value);
  };
#define HOSTFENCE_PROPERTY(field, type, value, ...) set(static_cast<type>(value), {__VA_ARGS__});
  HOSTFENCE_DEVICE_PROPERTIES(HOSTFENCE_PROPERTY)
#undef HOSTFENCE_PROPERTY
  deviceName(call, bytes, 256, device);
  if (call.isHip()) giveText(call, bytes + kArchitectureOffsets[kLayout], 256, "gfx1151");
}

inline void deviceAttribute(ApiCall& call, int* output, int attribute, int device) {
  const GpuFacts gpu = factsOf(call, device);
  give(call, output, 0);
#define HOSTFENCE_ATTRIBUTE(value, cudaName, inCuda, hipName, inHip) \
  if (attribute == std::array{inCuda, inHip}[call.isHip() ? 1 : 0]) *output = (value);
  HOSTFENCE_DEVICE_ATTRIBUTES(HOSTFENCE_ATTRIBUTE)
#undef HOSTFENCE_ATTRIBUTE
}

inline void canAccessPeer(ApiCall& call, int* can, int device, int peer) {
  for (const int each : {device, peer}) Machine::ofProcess().requireDevice(call, each);
  give(call, can, device != peer);
}

inline void priorityRange(ApiCall& /*call*/, int* least, int* greatest) {
  if (least) *least = 0;
  if (greatest) *greatest = -1;
}

inline void runtimeVersion(ApiCall& call, int* version) {
  const int major = call.front().major;
  give(call, version,
       call.isHip() ? major * 10'000'000 + (major == 6 ? 400'000 : 200'000)
                    : major * 1000 + (major == 12 ? 90 : 10));
}

// CUDA's driver is as new as the newest runtime, whichever is asking.
inline void driverVersion(ApiCall& call, int* version) {
  if (call.isHip()) return runtimeVersion(call, version);
  give(call, version, 13010);
}

inline void synchronizeDevice(ApiCall& call) {
  waitOnHost(call, call.model().locked([&](Model& model) {
    call.require(!model.streams.isAnyCapturing(currentDevice), Code::StreamCaptureUnsupported);
    return model.streams.tails(currentDevice);
  }));
}

// Each device has one context, whose handle is the device's ordinal plus one.

inline void currentContext(ApiCall& call, Handle* context) {
  give(call, context,
       reinterpret_cast<Handle>(uintptr_t{1} + static_cast<unsigned>(currentDevice)));
}

inline void primaryContext(ApiCall& call, Handle* context, int device) {
  Machine::ofProcess().requireDevice(call, device);
  give(call, context, reinterpret_cast<Handle>(uintptr_t{1} + static_cast<unsigned>(device)));
}

inline void setContext(ApiCall& call, Handle context) {
  if (context) setDevice(call, static_cast<int>(addressOf(context)) - 1);
}

inline void createContext(ApiCall& call, Handle* context, unsigned /*flags*/, int device) {
  primaryContext(call, context, device);
  currentDevice = device;
}

inline void createContextWith(ApiCall& call, Handle* context, void* /*parameters*/, unsigned flags,
                              int device) {
  createContext(call, context, flags, device);
}

inline void contextState(ApiCall& call, int device, unsigned* flags, int* isActive) {
  Machine::ofProcess().requireDevice(call, device);
  give(call, flags, 0);
  give(call, isActive, 1);
}

}  // namespace hostfence::runtime::api
