#include "attach/ggml/abi/families.h"

#include <string_view>

namespace hostfence::ggml {
namespace {

std::string_view familyOf(Dev* device) {
  return device->registry ? device->registry->table.name(device->registry) : "";
}

bool isCudaOrHip(std::string_view family) { return family == "CUDA" || family == "ROCm"; }

// The frees are cudaFree and cudaFreeHost. A backend's own end destroys cuBLAS's handle and frees
// its pool, and each of those waits.
constexpr FamilyRules kHipRules{.copyStream = CopyStream::Source,
                                .bufferFreeWaits = true,
                                .backendFreeWaits = true,
                                .pageableDownloadWaits = true,
                                .letsProgramPin = true};

// A transfer of other memory goes through one staging buffer, and so ends in a wait.
constexpr FamilyRules kVulkanRules{.copyStream = CopyStream::Target,
                                   .copiesBetweenDevices = false,
                                   .backendFreeWaits = true,
                                   .pageableUploadWaits = true,
                                   .pageableDownloadWaits = true,
                                   .pinsForFirstDeviceOnly = true};

FamilyRules virtualRules(const Options& options) {
  if (!options.profile) {
    const bool onTarget = options.virtualCopies == VirtualCopies::Target;
    return {.copyStream = onTarget ? CopyStream::Target : CopyStream::Source};
  }
  FamilyRules rules = options.profile == Profile::Vulkan ? kVulkanRules : kHipRules;
  rules.letsProgramPin = false;
  // CUDA's build has NCCL or an all-reduce of its own. HIP's has neither unless it is given RCCL.
  rules.hasOwnAllReduce = options.profile == Profile::Cuda;
  return rules;
}

}  // namespace

FamilyRules rulesOf(Dev* device, const Options& options) {
  const std::string_view family = device ? familyOf(device) : "";
  if (family == "Virtual") return virtualRules(options);
  if (family == "Vulkan") return kVulkanRules;
  if (isCudaOrHip(family)) return kHipRules;
  // MUSA is built from the same source, but its runtime's waits are not known.
  return {.copyStream = family == "MUSA" ? CopyStream::Source : CopyStream::Unknown};
}

bool canUsePinned(Dev* device, const FamilyRules& rules) {
  return !rules.pinsForFirstDeviceOnly ||
         device == device->registry->table.device(device->registry, 0);
}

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
