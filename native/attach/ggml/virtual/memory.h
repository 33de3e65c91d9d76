#pragma once

#include <memory>

#include "attach/ggml/abi/layout.h"
#include "attach/ggml/tracking/attachment.h"
#include "device/virtual/virtual_device.h"

// The virtual device's buffer types, as ggml sees them.
namespace hostfence::ggml {

class VirtualMemory {
 public:
  explicit VirtualMemory(Attachment& attachment)
      : attachment_(attachment),
        device_(std::make_shared<Engine>(attachment.options().timing,
                                         attachment.options().threadPatience),
                physicalMemory()) {}

  Attachment& attachment() const { return attachment_; }
  const VirtualDevice& device() const { return device_; }

  void describeType(Owned<BufferType>& type, Dev* device);
  // Pinned host memory. Each tensor gets pages of its own, so that the trap guard is exact.
  void describeHostType(Owned<BufferType>& type, Dev* device);
  // The pinned buffer that holds a host address, or null.
  Buffer* hostBufferAt(const std::byte* address) const;

  // These two functions go in ggml's tables. `allocate` gives null if the device is full.
  Buffer* allocate(BufferType* type, size_t size);
  void free(Buffer* buffer);

 private:
  Attachment& attachment_;
  VirtualDevice device_;
  mutable Mutex mutex_;
  AddressMap<Buffer*> hostBuffers_;
};

// Returns null for a buffer that is not the virtual device's.
std::shared_ptr<Allocation> virtualAllocationOf(Buffer* buffer);

// Where the device finds the byte that the program knows as `address`.
struct DeviceAddress {
  std::byte* address;
  std::shared_ptr<Allocation> owner;  // Only the device's own buffers have an owner.
};
DeviceAddress toDeviceAddress(Buffer* buffer, const std::byte* address);

}  // namespace hostfence::ggml
