#include "device/gpu/gpu_device.h"

#include <utility>

#include "device/gpu/gpu_allocation.h"

namespace hostfence::gpu {
namespace {

class GpuModule final : public Module {
 public:
  GpuModule(std::shared_ptr<Gpu> gpu, const std::string& image)
      : gpu_(std::move(gpu)),
        module_(gpu_->own(Resource::Module, gpu_->runtime().loadModule(image))) {}

  Kernel kernel(const std::string& name) override {
    return {name, gpu_->runtime().findFunction(module_.get(), "hostfence_" + name),
            gpu_->tagFor(name), module_};
  }

 private:
  std::shared_ptr<Gpu> gpu_;
  Owned module_;
};

class GpuDevice final : public Device {
 public:
  explicit GpuDevice(std::shared_ptr<Gpu> gpu) : gpu_(std::move(gpu)) {}

  DeviceInfo info() const override { return gpu_->runtime().info(); }
  MemoryInfo memory() const override { return gpu_->runtime().memory(); }

  std::shared_ptr<Module> loadModule(const std::string& image) override {
    return std::make_shared<GpuModule>(gpu_, image);
  }

  std::shared_ptr<Allocation> allocate(MemoryKind kind, uint64_t size,
                                       bool /*trappable*/) override {
    return std::make_shared<GpuAllocation>(*gpu_, kind, size);
  }

  std::shared_ptr<Stream> createStream() override { return gpu::createStream(gpu_); }

 private:
  std::shared_ptr<Gpu> gpu_;
};

}  // namespace

std::shared_ptr<Device> openDevice(decltype(&openHip) open, int ordinal,
                                   const std::vector<std::string>& libraries,
                                   const Options& options) {
  try {
    const std::chrono::milliseconds timeout(options.waitTimeoutMs);
    return std::make_shared<GpuDevice>(std::make_shared<Gpu>(open(ordinal, libraries), timeout));
  } catch (const DeviceError& error) {
    // With no GPU, releases of one runtime differ in which call fails, and with which code.
    throw DeviceError(error.what(), DeviceError::Kind::Absent, error.call(), error.code());
  }
}

}  // namespace hostfence::gpu
