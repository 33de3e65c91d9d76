#pragma once

#include <memory>

#include "attach/ggml/abi/layout.h"
#include "device/virtual/virtual_device.h"

// The virtual device's buffer types, as ggml sees them.
namespace hostfence::ggml {

VirtualDevice& virtualDevice();

void describeVirtualBufferType(Owned<BufferType>& type, Dev* device);
// Pinned host memory. Each tensor gets pages of its own, so that the trap guard is exact.
void describeVirtualHostBufferType(Owned<BufferType>& type, Dev* device);

// Null for a buffer that is not the virtual device's.
std::shared_ptr<Allocation> virtualAllocationOf(Buffer* buffer);
// The pinned buffer that holds a host address, or null.
Buffer* virtualHostBufferAt(const std::byte* address);

// Where the device finds the byte that the program knows as `address`.
struct DeviceAddress {
  std::byte* address;
  std::shared_ptr<Allocation> owner;  // Null outside the device's own buffers.
};
DeviceAddress toDeviceAddress(Buffer* buffer, const std::byte* address);

}  // namespace hostfence::ggml
