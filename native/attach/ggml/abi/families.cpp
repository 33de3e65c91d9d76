#include "attach/ggml/abi/families.h"

#include <string_view>

namespace hostfence::ggml {
namespace {

std::string_view familyOf(Dev* device) {
  return device->registry ? device->registry->table.name(device->registry) : "";
}

bool isCudaOrHip(std::string_view family) { return family == "CUDA" || family == "ROCm"; }

}  // namespace

CopyStream copyStreamOf(Dev* device, VirtualCopies virtualCopies) {
  const std::string_view family = familyOf(device);
  if (family == "Virtual") {
    const bool onTarget = virtualCopies == VirtualCopies::Target;
    return onTarget ? CopyStream::Target : CopyStream::Source;
  }
  if (family == "Vulkan") return CopyStream::Target;
  // MUSA is built from the same source.
  return isCudaOrHip(family) || family == "MUSA" ? CopyStream::Source : CopyStream::Unknown;
}

bool hasImplicitWaits(Dev* device) { return device && isCudaOrHip(familyOf(device)); }

BufferType* pinnedTypeOf(Dev* device) {
  return device->table.hostBufferType ? device->table.hostBufferType(device) : nullptr;
}

bool computesOnHost(Dev* device, const DevTable& table) {
  BufferType* pinned = pinnedTypeOf(device);
  return pinned && table.supportsBufferType(device, pinned);
}

const char* whyHostComputeChangesNothing(Dev* device, const DevTable& table) {
  if (computesOnHost(device, table)) return "it already computes on host buffers";
  const std::string_view family = familyOf(device);
  if (!isCudaOrHip(family) && family != "Virtual") return "it is not a CUDA or HIP device";
  if (table.type(device) != DevType::IntegratedGpu) return "its build reports it as a discrete GPU";
  return pinnedTypeOf(device) ? nullptr : "it has no pinned memory";
}

}  // namespace hostfence::ggml
