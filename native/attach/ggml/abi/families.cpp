#include "attach/ggml/abi/families.h"

#include <string_view>

#include "attach/ggml/tracking/process.h"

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

const char* whyHostComputeChangesNothing(Dev* device, const DevTable& table) {
  BufferType* pinned = table.hostBufferType ? table.hostBufferType(device) : nullptr;
  if (pinned && table.supportsBufferType(device, pinned))
    return "it already computes on host buffers";
  const std::string_view family = familyOf(device);
  if (!isCudaOrHip(family) && family != "Virtual") return "it is not a CUDA or HIP device";
  if (table.type(device) != DevType::IntegratedGpu) return "its build reports it as a discrete GPU";
  return pinned ? nullptr : "it has no pinned memory";
}

}  // namespace hostfence::ggml
