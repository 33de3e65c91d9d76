#include "device/virtual/host_kernels.h"

#include "device/kernels.h"
#include "device/shared_library.h"

namespace hostfence {
namespace {

using Entry = kernels::Status (*)(const kernels::Args& args, kernels::Index item);

class BuiltInModule final : public Module {
 public:
  Kernel kernel(const std::string& name) override {
#define HOSTFENCE_MATCH(known, function) \
  if (name == #known) return {name, reinterpret_cast<void*>(&kernels::function), 0, nullptr};
    HOSTFENCE_BUILT_IN_KERNELS(HOSTFENCE_MATCH)
#undef HOSTFENCE_MATCH
    throw DeviceError("no kernel is named " + name);
  }
};

class LibraryModule final : public Module {
 public:
  explicit LibraryModule(const std::string& path) : library_({path}) {}

  Kernel kernel(const std::string& name) override {
    return {name, library_.symbol("hostfence_" + name), 0, nullptr};
  }

 private:
  SharedLibrary library_;
};

}  // namespace

std::shared_ptr<Module> builtInHostKernels() { return std::make_shared<BuiltInModule>(); }

std::shared_ptr<Module> loadHostKernels(const std::string& path) {
  return std::make_shared<LibraryModule>(path);
}

void runOnHost(const Launch& launch) {
  const auto entry = reinterpret_cast<Entry>(launch.kernel.entry);
  for (uint64_t item = 0; item < launch.items; ++item) {
    if (entry(launch.args, static_cast<kernels::Index>(item)) != kernels::kOk) {
      throw DeviceError(describeFailedItem(launch.kernel.name, item));
    }
  }
}

}  // namespace hostfence
