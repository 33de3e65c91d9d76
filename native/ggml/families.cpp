#include "ggml/families.h"

#include <string_view>

#include "ggml/process.h"

namespace hostfence::ggml {
namespace {

std::string_view familyOf(Dev* device) {
  return device->registry ? device->registry->table.name(device->registry) : "";
}

bool isCudaOrHip(std::string_view family) { return family == "CUDA" || family == "ROCm"; }

}  // namespace

CopyStream copyStreamOf(Dev* device) {
  const std::string_view family = familyOf(device);
  if (family == "Virtual") {
    const bool onTarget = Process::get().options().virtualCopies == VirtualCopies::Target;
    return onTarget ? CopyStream::Target : CopyStream::Source;
  }
  if (family == "Vulkan") return CopyStream::Target;
  // MUSA is built from the same source.
  return isCudaOrHip(family) || family == "MUSA" ? CopyStream::Source : CopyStream::Unknown;
}

bool hidesHostCompute(Dev* device) {
  const std::string_view family = familyOf(device);
  return (isCudaOrHip(family) || family == "Virtual") &&
         device->table.type(device) == DevType::IntegratedGpu;
}

}  // namespace hostfence::ggml
