#include <array>

#include "device/gpu/cuda_api.h"
#include "device/gpu/runtime.h"
#include "device/shared_library.h"

namespace hostfence::gpu {
namespace cuda {
namespace {

// With unified addressing, which every 64-bit CUDA device has, the two are one address space.
Address toAddress(const void* pointer) { return reinterpret_cast<Address>(pointer); }
void* toPointer(Address address) { return reinterpret_cast<void*>(address); }

class CudaRuntime final : public Runtime {
 public:
  CudaRuntime(int ordinal, const std::vector<std::string>& libraries) : library_(libraries) {
    common_ = {cuMemGetInfo_v2_,   cuEventRecord_,      cuEventQuery_,
               cuStreamWaitEvent_, cuModuleLoadData_,   cuModuleGetFunction_,
               cuLaunchKernel_,    cuStreamEndCapture_, cuGraphInstantiateWithFlags_,
               cuGraphDestroy_,    cuGraphLaunch_};
    int version = 0;
    int count = 0;
    check(cuInit_, 0U);
    check(cuDriverGetVersion_, &version);
    check(cuDeviceGetCount_, &count);
    requireOrdinal(ordinal, count);

    int device = 0;
    check(cuDeviceGet_, &device, ordinal);
    const auto attribute = [&](Attribute which) {
      int value = 0;
      check(cuDeviceGetAttribute_, &value, which, device);
      return value;
    };
    std::array<char, 256> description{};
    check(cuDeviceGetName_, description.data(), static_cast<int>(description.size() - 1), device);
    info_.name = "CUDA" + std::to_string(ordinal);
    info_.description = description.data();
    info_.architecture =
        "compute_" + std::to_string(10 * attribute(kCapabilityMajor) + attribute(kCapabilityMinor));
    info_.runtime =
        "CUDA " + std::to_string(version / 1000) + "." + std::to_string(version % 1000 / 10);
    info_.library = library_.path();
    info_.integrated = attribute(kIntegrated) != 0;
    info_.pci = pciBy(cuDeviceGetPCIBusId_, device);
    // Never released, as with CUDA's own runtime: making the context again takes a long time.
    check(cuDevicePrimaryCtxRetain_, &context_, device);
  }

  void* allocatePinned(uint64_t size) override {
    return create(cuMemHostAlloc_, size, kHostPortable | kHostMapped);
  }
  void* deviceAddressOf(void* pinned) override {
    return toPointer(create<Address>(cuMemHostGetDevicePointer_v2_, pinned, 0U));
  }
  void* allocateDevice(uint64_t size) override {
    return toPointer(create<Address>(cuMemAlloc_v2_, size));
  }
  void* allocateManaged(uint64_t size) override {
    return toPointer(create<Address>(cuMemAllocManaged_, size, kAttachGlobal));
  }

  Handle createStream() override { return create(cuStreamCreate_, kNonBlocking); }
  void copy(Handle stream, void* to, const void* from, uint64_t size) override {
    call(cuMemcpyAsync_, toAddress(to), toAddress(from), size, stream);
  }
  void zero(Handle stream, void* memory, uint64_t size) override {
    call(cuMemsetD8Async_, toAddress(memory), uint8_t{0}, size, stream);
  }

  Handle createEvent() override { return create(cuEventCreate_, kNoTiming); }
  void beginCapture(Handle stream) override {
    call(cuStreamBeginCapture_v2_, stream, kRelaxedCapture);
  }

  void destroy(Resource resource, Handle handle) noexcept override {
    cuCtxSetCurrent_.function(context_);
    switch (resource) {
      case Resource::PinnedMemory: cuMemFreeHost_.function(handle); break;
      case Resource::DeviceMemory: cuMemFree_v2_.function(toAddress(handle)); break;
      case Resource::Stream: cuStreamDestroy_v2_.function(handle); break;
      case Resource::Event: cuEventDestroy_v2_.function(handle); break;
      case Resource::Module: cuModuleUnload_.function(handle); break;
      case Resource::Executable: cuGraphExecDestroy_.function(handle); break;
    }
  }

 private:
  void enter() const override { check(cuCtxSetCurrent_, context_); }

  const char* nameOfCode(int code) const override {
    const char* name = nullptr;
    cuGetErrorName_.function(code, &name);
    return name;
  }

  const SharedLibrary library_;
  HOSTFENCE_CUDA_FUNCTIONS(HOSTFENCE_ENTRY_POINT)
  Context context_ = nullptr;
};

}  // namespace
}  // namespace cuda

std::shared_ptr<Runtime> openCuda(int ordinal, const std::vector<std::string>& libraries) {
  return std::make_shared<cuda::CudaRuntime>(ordinal, libraries);
}

}  // namespace hostfence::gpu
