#include <array>

#include "device/gpu/hip_api.h"
#include "device/gpu/runtime.h"
#include "device/shared_library.h"

namespace hostfence::gpu {
namespace hip {
namespace {

class HipRuntime final : public Runtime {
 public:
  HipRuntime(int ordinal, const std::vector<std::string>& libraries)
      : library_(libraries), ordinal_(ordinal) {
    common_ = {hipMemGetInfo_,         hipEventRecord_,      hipEventQuery_,
               hipStreamWaitEvent_,    hipModuleLoadData_,   hipModuleGetFunction_,
               hipModuleLaunchKernel_, hipStreamEndCapture_, hipGraphInstantiateWithFlags_,
               hipGraphDestroy_,       hipGraphLaunch_};
    library_.bind(errorName_, "hipGetErrorName");
    // A failing call leaves its results untouched, so all start initialized.
    int version = 0;
    check(hipRuntimeGetVersion_, &version);
    const int major = version / 10'000'000;
    info_.runtime = "HIP " + std::to_string(major) + "." + std::to_string(version / 100'000 % 100);
    if (major < 6)
      throw DeviceError(library_.path() + " is " + info_.runtime + ", and 6 is the least");

    int count = 0;
    check(hipInit_, 0U);
    check(hipGetDeviceCount_, &count);
    requireOrdinal(ordinal, count);

    std::array<char, 256> description{};
    int integrated = 0;
    check(hipDeviceGetName_, description.data(), static_cast<int>(description.size() - 1), ordinal);
    check(hipDeviceGetAttribute_, &integrated, kIntegrated, ordinal);
    info_.name = "ROCm" + std::to_string(ordinal);
    info_.description = description.data();
    info_.architecture = architecture();
    info_.library = library_.path();
    info_.integrated = integrated != 0;
    info_.pci = pciBy(hipDeviceGetPCIBusId_, ordinal);
  }

  void* allocatePinned(uint64_t size) override {
    return create(hipHostMalloc_, size, kHostPortable | kHostMapped | kHostCoherent);
  }
  void* deviceAddressOf(void* pinned) override {
    return create(hipHostGetDevicePointer_, pinned, 0U);
  }
  void* allocateDevice(uint64_t size) override { return create(hipMalloc_, size); }
  void* allocateManaged(uint64_t size) override {
    return create(hipMallocManaged_, size, kAttachGlobal);
  }

  Handle createStream() override { return create(hipStreamCreateWithFlags_, kNonBlocking); }
  void copy(Handle stream, void* to, const void* from, uint64_t size) override {
    call(hipMemcpyAsync_, to, from, size, kInferDirection, stream);
  }
  void zero(Handle stream, void* memory, uint64_t size) override {
    call(hipMemsetAsync_, memory, 0, size, stream);
  }

  Handle createEvent() override {
    return create(hipEventCreateWithFlags_, kNoTiming | kReleaseToSystem);
  }
  void beginCapture(Handle stream) override {
    call(hipStreamBeginCapture_, stream, kRelaxedCapture);
  }

  void destroy(Resource resource, Handle handle) noexcept override {
    hipSetDevice_.function(ordinal_);
    switch (resource) {
      case Resource::PinnedMemory: hipHostFree_.function(handle); break;
      case Resource::DeviceMemory: hipFree_.function(handle); break;
      case Resource::Stream: hipStreamDestroy_.function(handle); break;
      case Resource::Event: hipEventDestroy_.function(handle); break;
      case Resource::Module: hipModuleUnload_.function(handle); break;
      case Resource::Executable: hipGraphExecDestroy_.function(handle); break;
    }
  }

 private:
  std::string architecture() const {
    constexpr const char* kName = "hipGetDevicePropertiesR0600";
    EntryPoint<void*, int> getProperties{kName, nullptr};
    library_.bind(getProperties.function, kName);
    // With room to spare, in case a release appends to the struct without renaming the function.
    alignas(std::max_align_t) std::array<char, 4 * kPropertiesSize> properties{};
    check(getProperties, properties.data(), ordinal_);
    return &properties[kArchitectureOffset];
  }

  void enter() const override { check(hipSetDevice_, ordinal_); }
  const char* nameOfCode(int code) const override { return errorName_(code); }

  const SharedLibrary library_;
  HOSTFENCE_HIP_FUNCTIONS(HOSTFENCE_ENTRY_POINT)
  const char* (*errorName_)(Result) = nullptr;
  const int ordinal_;
};

}  // namespace
}  // namespace hip

std::shared_ptr<Runtime> openHip(int ordinal, const std::vector<std::string>& libraries) {
  return std::make_shared<hip::HipRuntime>(ordinal, libraries);
}

}  // namespace hostfence::gpu
