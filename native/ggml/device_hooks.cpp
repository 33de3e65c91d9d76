#include "ggml/hooks.h"
#include "ggml/process.h"
#include "ggml/side_table.h"
#include "ggml/tensors.h"

namespace hostfence::ggml {
namespace {

using Originals = SideTable<Dev, DevTable>;

Backend* createBackend(Dev* device, const char* params) {
  Backend* backend = Originals::get().find(device)->createBackend(device, params);
  if (backend) hookBackend(backend);
  return backend;
}

// The `copy` policy. Told that the device cannot read host memory, ggml's scheduler copies.
bool supportsAllButHost(Dev* device, BufferType* type) {
  return !isHost(type) && Originals::get().find(device)->supportsBufferType(device, type);
}

void synchronizeEvent(Dev* device, Event* event) {
  onEventSynchronize(event, Originals::get().find(device)->synchronizeEvent);
}

void freeEvent(Dev* device, Event* event) {
  onEventFree(event);
  Originals::get().find(device)->freeEvent(device, event);
}

}  // namespace

void hookDevice(Dev* device) {
  DevTable& table = device->table;
  if (table.createBackend == createBackend) return;
  Originals::get().put(device, std::make_shared<DevTable>(table));

  table.createBackend = createBackend;
  hookSlot(table.synchronizeEvent, synchronizeEvent);
  hookSlot(table.freeEvent, freeEvent);
  const DevType type = table.type(device);
  const bool isGpu = type == DevType::Gpu || type == DevType::IntegratedGpu;
  if (isGpu && Process::get().inputs() == Inputs::Copy)
    table.supportsBufferType = supportsAllButHost;
}

}  // namespace hostfence::ggml
