#pragma once

#include <memory>

#include "device/gpu/gpu.h"

namespace hostfence::gpu {

class GpuAllocation final : public Allocation {
 public:
  GpuAllocation(Gpu& gpu, MemoryKind kind, uint64_t size)
      : memory_(std::static_pointer_cast<std::byte>(gpu.allocate(kind, size))),
        size_(size),
        hostVisible_(isOnHost(kind)),
        zeroed_(hostVisible_ ? nullptr : gpu.lastZeroing()),
        owner_(&gpu) {
    // The CPU backend and other GPUs use the same pointer.
    if (hostVisible_ && gpu.runtime().deviceAddressOf(memory_.get()) != memory_.get()) {
      throw DeviceError("the GPU has no unified addressing");
    }
  }

  uint64_t size() const override { return size_; }
  std::byte* deviceAddress() const override { return memory_.get(); }
  std::shared_ptr<std::byte> hostAddress() const override {
    return hostVisible_ ? memory_ : nullptr;
  }

  // The event that work on `user` must wait for besides its own GPU's zeroing, or null.
  Event* zeroingFor(const Gpu& user) const { return &user == owner_ ? nullptr : zeroed_.get(); }

 private:
  std::shared_ptr<std::byte> memory_;
  uint64_t size_;
  bool hostVisible_;
  std::shared_ptr<Event> zeroed_;
  const Gpu* owner_;  // The owner is only compared, so it may be gone.
};

}  // namespace hostfence::gpu
