#include "device/virtual/host_kernels.h"

#include <array>
#include <string_view>

namespace hostfence {
namespace {

struct HostKernel {
  std::string_view name;
  kernels::Status (*run)(const kernels::Args& args, kernels::Index item);
};

constexpr auto kKernels = std::to_array<HostKernel>({
    {"add", kernels::add},
    {"copy", kernels::copy},
    {"get_rows", kernels::getRows},
    {"mul", kernels::mul},
    {"mul_mat", kernels::mulMat},
    {"rms_norm", kernels::rmsNorm},
    {"rope", kernels::rope},
    {"scale", kernels::scale},
    {"set_rows", kernels::setRows},
    {"silu", kernels::silu},
    {"soft_max", kernels::softMax},
});

}  // namespace

void runOnHost(const Launch& launch) {
  for (const HostKernel& kernel : kKernels) {
    if (kernel.name != launch.kernel) continue;
    for (uint64_t item = 0; item < launch.items; ++item) {
      if (kernel.run(launch.args, static_cast<kernels::Index>(item)) != kernels::kOk) {
        throw DeviceError(launch.kernel + ": index " + std::to_string(item) + " is out of range");
      }
    }
    return;
  }
  throw DeviceError("no kernel is named " + launch.kernel);
}

}  // namespace hostfence
