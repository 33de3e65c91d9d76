#include <atomic>

#include "attach/ggml/abi/api.h"
#include "attach/ggml/abi/families.h"
#include "attach/ggml/hooks/hooks.h"
#include "attach/ggml/tracking/process.h"
#include "attach/ggml/tracking/shield.h"
#include "attach/ggml/tracking/side_table.h"

namespace hostfence::ggml {
namespace {

using Originals = SideTable<Dev, DevTable>;

constinit std::atomic<bool> hasSeenGpu{false};

Backend* createBackend(Dev* device, const char* params) {
  Backend* backend = originalTableOf(device).createBackend(device, params);
  if (backend && needsHooks(backend))
    attemptToHook("ggml_backend_dev_init", [&] { hookBackend(backend); });
  return backend;
}

// The `copy` policy. Told that the device cannot read host memory, ggml's scheduler copies.
bool supportsAllButHost(Dev* device, BufferType* type) {
  return !api().isHost(type) && originalTableOf(device).supportsBufferType(device, type);
}

// `host_compute`. In the CUDA and HIP backends this answer is all that upstream's workaround
// changes.
bool supportsPinnedToo(Dev* device, BufferType* type) {
  const DevTable original = originalTableOf(device);
  return original.supportsBufferType(device, type) ||
         (original.hostBufferType && type == original.hostBufferType(device));
}

// llama.cpp pipelines only if every device but the CPU has these, so a BLAS build never would. It
// does no harm: BLAS computes inline, and ggml waits where it gets no event.
void claimPipelining(Dev* device, DevProperties* result) {
  originalTableOf(device).properties(device, result);
  result->isAsync = result->hasEvents = true;
}

void synchronizeEvent(Dev* device, Event* event) {
  onEventSynchronize(event, originalTableOf(device).synchronizeEvent);
}

void freeEvent(Dev* device, Event* event) {
  onEventFree(event);
  originalTableOf(device).freeEvent(device, event);
}

}  // namespace

void hookDevice(Dev* device) {
  DevTable& table = device->table;
  if (table.createBackend == createBackend) return;
  Originals::get().put(device, std::make_shared<DevTable>(table));

  table.createBackend = createBackend;
  hookSlot(table.synchronizeEvent, synchronizeEvent);
  hookSlot(table.freeEvent, freeEvent);
  const Process& process = Process::get();
  const DevType type = table.type(device);
  const bool isGpu = type == DevType::Gpu || type == DevType::IntegratedGpu;
  if (isGpu && process.inputs() == Inputs::Copy) {
    table.supportsBufferType = supportsAllButHost;
  } else if (isGpu && process.options().hostCompute &&
             !whyHostComputeChangesNothing(device, table)) {
    table.supportsBufferType = supportsPinnedToo;
  }
  if (isGpu) hasSeenGpu = true;
  const bool hasVirtualPipeline =
      process.options().virtualIgpu && process.options().virtualCount > 1;
  if (type == DevType::Accelerator && hasVirtualPipeline) table.properties = claimPipelining;
}

void onNewScheduler() {
  static constinit std::atomic<bool> hasTold{false};
  const Process& process = Process::get();
  if (process.options().hostCompute && !hasSeenGpu && !hasTold.exchange(true))
    process.logIfProtecting("--host-compute changed nothing: ggml has no GPU");
}

BackendSummary& summaryOf(Dev* device) {
  Process& process = Process::get();
  const char* unchanged = process.options().hostCompute
                              ? whyHostComputeChangesNothing(device, originalTableOf(device))
                              : nullptr;
  return process.summaryOf({device->table.name(device), computableHostType(device) != nullptr,
                            unchanged ? unchanged : ""});
}

DevTable originalTableOf(Dev* device) {
  const bool isHooked = device->table.createBackend == createBackend;
  return isHooked ? *Originals::get().find(device) : device->table;
}

BufferType* computableHostType(Dev* device) {
  const DevTable& table = device->table;
  BufferType* pinned = table.hostBufferType ? table.hostBufferType(device) : nullptr;
  return pinned && table.supportsBufferType(device, pinned) ? pinned : nullptr;
}

}  // namespace hostfence::ggml
