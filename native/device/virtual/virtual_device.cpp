#include "device/virtual/virtual_device.h"

#include <cstring>
#include <functional>
#include <future>
#include <new>
#include <utility>

#include "device/virtual/host_kernels.h"

namespace hostfence {
namespace {

class VirtualAllocation final : public Allocation {
 public:
  VirtualAllocation(MemoryKind kind, uint64_t size, bool trappable,
                    std::shared_ptr<std::atomic<uint64_t>> allocated)
      : hostVisible_(isOnHost(kind)),
        mapping_(std::make_shared<Mapping>(size, trappable && hostVisible_)),
        allocated_(std::move(allocated)) {
    *allocated_ += size;
    if (!hostVisible_) mapping_->preferLargePages();
  }
  ~VirtualAllocation() override { *allocated_ -= mapping_->size(); }

  uint64_t size() const override { return mapping_->size(); }
  std::byte* deviceAddress() const override { return mapping_->device(); }
  std::shared_ptr<std::byte> hostAddress() const override {
    return hostVisible_ ? std::shared_ptr<std::byte>(mapping_, mapping_->host()) : nullptr;
  }
  std::shared_ptr<Mapping> hostMapping() const override {
    return hostVisible_ ? mapping_ : nullptr;
  }

 private:
  bool hostVisible_;
  std::shared_ptr<Mapping> mapping_;
  std::shared_ptr<std::atomic<uint64_t>> allocated_;
};

// Most of a large copy's time goes to the kernel, which zeroes each page at its first touch, on the
// thread that touches it. So a second thread takes half, if one can be started.
void moveBytes(std::byte* to, const std::byte* from, uint64_t size) {
  constexpr uint64_t kLarge = uint64_t{4} << 20;
  const bool overlaps = std::less()(to, from + size) && std::less()(from, to + size);
  if (size < kLarge || overlaps) {
    std::memmove(to, from, size);
    return;
  }
  const uint64_t half = size / 2;
  auto rest = std::async([=] { std::memcpy(to + half, from + half, size - half); });
  std::memcpy(to, from, half);
  rest.get();
}

class KernelStream final : public Stream {
 public:
  explicit KernelStream(std::shared_ptr<Engine> engine) : stream_(std::move(engine)) {}

  void launch(const std::shared_ptr<Program>& program) override {
    stream_.enqueue([program, held = program->holdMemory()] {
      for (const Launch& launch : program->launches) runOnHost(launch);
    });
  }

  void copy(Location from, Location to, uint64_t size) override {
    stream_.enqueue([from = std::move(from), to = std::move(to), size] {
      moveBytes(to.deviceAddress(), from.deviceAddress(), size);
    });
  }

  std::shared_ptr<Fence> record() override { return stream_.record(); }
  void wait(const std::shared_ptr<Fence>& fence) override { stream_.wait(*fence); }

 private:
  VirtualStream stream_;
};

}  // namespace

VirtualDevice::VirtualDevice(std::shared_ptr<Engine> engine, uint64_t capacity)
    : engine_(std::move(engine)), capacity_(capacity) {}

DeviceInfo VirtualDevice::info() const {
  return {"Virtual0", "hostfence virtual integrated GPU", "host", "none", "", true, ""};
}

std::shared_ptr<Module> VirtualDevice::loadModule(const std::string& image) {
  return image.empty() ? builtInHostKernels() : loadHostKernels(image);
}

std::shared_ptr<Allocation> VirtualDevice::allocate(MemoryKind kind, uint64_t size,
                                                    bool trappable) {
  if (size > capacity_ || allocated() > capacity_ - size) throw std::bad_alloc();
  return std::make_shared<VirtualAllocation>(kind, size, trappable, allocated_);
}

std::shared_ptr<Stream> VirtualDevice::createStream() {
  return std::make_shared<KernelStream>(engine_);
}

}  // namespace hostfence
