#include "attach/ggml/hooks/hooks.h"

#include <atomic>

#include "attach/ggml/abi/api.h"
#include "attach/ggml/abi/families.h"
#include "attach/ggml/hooks/side_table.h"
#include "attach/ggml/tracking/timeline.h"

namespace hostfence::ggml {
namespace {

struct HookedDevice {
  Attachment& attachment;
  DevTable original;
};

using Devices = SideTable<Dev, HookedDevice>;

constinit std::atomic<bool> hasSeenGpu{false};

Attachment& attachmentOf(Dev* device) { return Devices::get().find(device)->attachment; }

Backend* createBackend(Dev* device, const char* params) {
  Backend* backend = originalTableOf(device).createBackend(device, params);
  if (backend)
    attachmentOf(device).attemptToHook("ggml_backend_dev_init",
                                       [&] { hookBackendOf(device, backend); });
  return backend;
}

// The `copy` policy. Told that the device cannot read host memory, ggml's scheduler copies.
bool supportsAllButHost(Dev* device, BufferType* type) {
  return !api().isHost(type) && originalTableOf(device).supportsBufferType(device, type);
}

// `host_compute`. In the CUDA and HIP backends this answer is all that upstream's workaround
// changes.
bool supportsPinnedToo(Dev* device, BufferType* type) {
  return originalTableOf(device).supportsBufferType(device, type) || type == pinnedTypeOf(device);
}

// llama.cpp pipelines only if every device but the CPU has these, so a BLAS build never would. It
// does no harm: BLAS computes inline, and ggml waits where it gets no event.
void claimPipelining(Dev* device, DevProperties* result) {
  originalTableOf(device).properties(device, result);
  result->isAsync = result->hasEvents = true;
}

void synchronizeEvent(Dev* device, Event* event) {
  Attachment& attachment = attachmentOf(device);
  const char* call = "ggml_backend_event_synchronize";
  std::optional<TrackedEvent> recorded;
  attachment.attempt(call, [&] { recorded = attachment.tracker().eventAt(event); });
  originalTableOf(device).synchronizeEvent(device, event);
  if (recorded) Timeline::hostWaited(call, *recorded);
}

void freeEvent(Dev* device, Event* event) {
  attachmentOf(device).tracker().forgetEvent(event);
  originalTableOf(device).freeEvent(device, event);
}

}  // namespace

void hookDevice(Attachment& attachment, Dev* device) {
  DevTable& table = device->table;
  if (table.createBackend == createBackend) return;
  Devices::get().put(device, std::make_shared<HookedDevice>(HookedDevice{attachment, table}));

  table.createBackend = createBackend;
  hookSlot(table.synchronizeEvent, synchronizeEvent);
  hookSlot(table.freeEvent, freeEvent);
  const DevType type = table.type(device);
  const bool isGpu = type == DevType::Gpu || type == DevType::IntegratedGpu;
  if (isGpu && attachment.inputs() == Inputs::Copy) {
    table.supportsBufferType = supportsAllButHost;
  } else if (isGpu && attachment.options().hostCompute &&
             !whyHostComputeChangesNothing(device, table)) {
    table.supportsBufferType = supportsPinnedToo;
  }
  if (isGpu) hasSeenGpu = true;
  const bool hasVirtualPipeline =
      attachment.options().virtualIgpu && attachment.options().virtualCount > 1;
  if (type == DevType::Accelerator && hasVirtualPipeline) table.properties = claimPipelining;
}

void onNewScheduler(const Attachment& attachment) {
  static constinit std::atomic<bool> hasTold{false};
  if (attachment.options().hostCompute && !hasSeenGpu && !hasTold.exchange(true))
    attachment.logIfProtecting("--host-compute changed nothing: ggml has no GPU");
}

void hookBackendOf(Dev* device, Backend* backend) {
  Attachment& attachment = attachmentOf(device);
  if (!needsHooks(attachment, backend)) return;
  if (!tableOf(backend).synchronize) return hookBackend(attachment, backend, nullptr);
  const char* unchanged = attachment.options().hostCompute
                              ? whyHostComputeChangesNothing(device, originalTableOf(device))
                              : nullptr;
  hookBackend(
      attachment, backend,
      &attachment.summaryOf({device->table.name(device), computesOnHost(device, device->table),
                             unchanged ? unchanged : ""}));
}

DevTable originalTableOf(Dev* device) {
  const bool isHooked = device->table.createBackend == createBackend;
  return isHooked ? Devices::get().find(device)->original : device->table;
}

}  // namespace hostfence::ggml
