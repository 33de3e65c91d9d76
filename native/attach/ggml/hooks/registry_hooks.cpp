#include "attach/ggml/hooks/hooks.h"

#include <atomic>
#include <utility>

#include "attach/ggml/abi/api.h"
#include "attach/ggml/abi/refusals.h"
#include "attach/ggml/virtual/virtual_gpu.h"
#include "platform/fork.h"

namespace hostfence::ggml {
namespace {

constinit Mutex mutex;
constinit std::atomic<Copy> firstCopy{nullptr};  // The first copy of ggml whose probe is over.
constinit std::atomic<bool> attached{false};
constinit thread_local bool busy = false;

// ggml calls back into us while we call it, and must then just be passed on.
class Busy {
 public:
  Busy() { busy = true; }
  ~Busy() { busy = false; }
  Busy(const Busy&) = delete;
  Busy& operator=(const Busy&) = delete;

 private:
  std::lock_guard<Mutex> lock_{mutex};
};

// The last releases of backend API 1 have the tables of API 2, and number their device types in
// another way. Only a registry tells them apart.
bool hasOurVersion(Attachment& attachment, const Dev& device) {
  const int version = device.registry ? device.registry->apiVersion : layout.apiVersion;
  if (version != layout.apiVersion && attached.exchange(false)) {
    attachment.noteNotAttached(describeUnknown(
        firstCopy, "its backend API is version " + std::to_string(version), attachment.options()));
  }
  return attached;
}

}  // namespace

bool attachTo(Attachment& attachment, Copy copy) {
  if (busy) return false;
  if (firstCopy != nullptr && firstCopy == copy) return attached;
  static constinit bool probed = false;
  const Busy scope;
  if (!std::exchange(probed, true)) {
    const std::string problem = loadApi(copy);
    attached = problem.empty();
    firstCopy = copy;
    if (attached) {
      attachment.reporter().save();
    } else {
      attachment.noteNotAttached(describeUnknown(copy, problem, attachment.options()));
    }
  }
  if (firstCopy == copy) return attached;
  attachment.noteNotAttached(
      "it loads a second copy of ggml, and only the first is covered; give each its own process");
  return false;
}

void hookRegistry(Attachment& attachment) {
  static constinit RegistryApi registry{};
  const Busy scope;
  if (!registry.deviceCount) registry = loadRegistryApi(firstCopy);
  for (size_t i = 0; registry.deviceCount && i < registry.deviceCount(); ++i) {
    Dev* device = registry.deviceAt(i);
    if (!hasOurVersion(attachment, *device)) return;
    if (attachment.options().virtualIgpu && device->table.type(device) == DevType::Cpu) {
      registerVirtualDevices(attachment, device, originalTableOf(device), registry);
    }
    hookDevice(attachment, device);
  }
}

void adoptBackend(Attachment& attachment, Backend* backend) {
  if (!backend || !needsHooks(attachment, backend)) return;
  const Busy scope;
  Dev* device = fieldsOf(backend).device;
  // A meta backend passes its work on to real ones, and its tensors have no addresses.
  if (!device || !hasOurVersion(attachment, *device) ||
      device->table.type(device) > DevType::Accelerator)
    return;
  hookDevice(attachment, device);
  hookBackendOf(device, backend);
}

}  // namespace hostfence::ggml
