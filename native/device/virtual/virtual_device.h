#pragma once

#include <atomic>
#include <memory>

#include "device/device.h"
#include "device/engine/stream.h"

namespace hostfence {

// An integrated GPU in software. It computes real results, at the moments that its timing picks.
class VirtualDevice final : public Device {
 public:
  // The streams of devices with one engine can wait for each other.
  // `capacity` bounds the bytes allocated at one time, of all kinds together.
  VirtualDevice(std::shared_ptr<Engine> engine, uint64_t capacity);

  DeviceInfo info() const override;
  MemoryInfo memory() const override { return {capacity_ - allocated(), capacity_}; }
  std::shared_ptr<Module> loadModule(const std::string& image) override;
  std::shared_ptr<Allocation> allocate(MemoryKind kind, uint64_t size, bool trappable) override;
  std::shared_ptr<Stream> createStream() override;
  const std::shared_ptr<Engine>& engine() const { return engine_; }

  uint64_t capacity() const { return capacity_; }
  uint64_t allocated() const { return *allocated_; }

 private:
  std::shared_ptr<Engine> engine_;
  uint64_t capacity_;
  // Shared with the allocations, which can outlive the device.
  std::shared_ptr<std::atomic<uint64_t>> allocated_ = std::make_shared<std::atomic<uint64_t>>(0);
};

}  // namespace hostfence
