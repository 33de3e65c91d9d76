#include "attach/ggml/virtual/device.h"

#include <array>
#include <cstdio>
#include <string_view>

#include "attach/ggml/hooks/hooks.h"
#include "attach/ggml/tracking/process.h"
#include "attach/ggml/tracking/shield.h"
#include "attach/ggml/virtual/backend.h"
#include "attach/ggml/virtual/memory.h"

namespace hostfence::ggml {
namespace {

struct VirtualDev {
  Dev device{};
  Owned<BufferType> bufferType;
  std::array<char, 16> name{};
};

constinit Dev* cpuDevice = nullptr;
constinit DevTable cpuTable{};
constinit std::array<VirtualDev, kMostVirtualDevices> devices{};
constinit Owned<BufferType> hostBufferType;  // As in CUDA, all devices share one.
constinit Registry registry{};

VirtualDev& selfOf(Dev* device) { return *static_cast<VirtualDev*>(device->context); }
VirtualKind kind() { return Process::get().options().virtualKind; }
bool isDiscrete() { return kind() == VirtualKind::Discrete; }

// Accepting host buffers is what lets the race happen.
bool supportsBufferType(Dev* device, BufferType* type) {
  return type == selfOf(device).bufferType.get() ||
         (type == hostBufferType.get() && kind() == VirtualKind::Integrated);
}

void memory(Dev* /*device*/, size_t* free, size_t* total) {
  *total = virtualDevice().capacity();
  *free = *total - virtualDevice().allocated();
}

void properties(Dev* self, DevProperties* result) {
  result->name = self->table.name(self);
  result->description = self->table.description(self);
  memory(self, &result->freeMemory, &result->totalMemory);
  result->type = self->table.type(self);
  result->busId = nullptr;
  result->isAsync = result->hasHostBuffers = result->hasEvents = true;
  result->wrapsHostPointers = false;
}

Backend* createBackend(Dev* self, const char* /*params*/) {
  Backend* cpu = cpuTable.createBackend(cpuDevice, nullptr);
  Backend* backend = nullptr;
  if (cpu && !attempt("ggml_backend_dev_init", [&] { backend = createVirtualBackend(self, cpu); }))
    tableOf(cpu).free(cpu);
  return backend;
}

// Like ggml's CUDA and HIP backends, it takes over an op on host weights for a large enough batch.
bool wantsOp(Dev* /*device*/, const Tensor* node) {
  constexpr int64_t kLeastBatch = 32;
  const std::string_view op = api().opName(node->op);
  if (op == "GET_ROWS") return false;
  return node->shape[op == "MUL_MAT_ID" || op == "ROPE" ? 2 : 1] >= kLeastBatch;
}

constexpr DevTable kDeviceTable{
    .name = [](Dev* self) -> const char* { return selfOf(self).name.data(); },
    .description =
        [](Dev*) {
          return isDiscrete() ? "hostfence virtual discrete GPU"
                              : "hostfence virtual integrated GPU";
        },
    .memory = memory,
    .type = [](Dev*) { return isDiscrete() ? DevType::Gpu : DevType::IntegratedGpu; },
    .properties = properties,
    .createBackend = createBackend,
    .bufferType = [](Dev* self) { return selfOf(self).bufferType.get(); },
    .hostBufferType = [](Dev*) { return hostBufferType.get(); },
    .wrapHostPointer = nullptr,
    .supportsOp = [](Dev*, const Tensor* node) { return cpuTable.supportsOp(cpuDevice, node); },
    .supportsBufferType = supportsBufferType,
    .wantsOp = wantsOp,
    .createEvent = createVirtualEvent,
    .freeEvent = freeVirtualEvent,
    .synchronizeEvent = synchronizeVirtualEvent,
};

void* extension(Registry* /*registry*/, const char* name) {
  const bool setsThreads = std::string_view(name) == "ggml_backend_set_n_threads";
  return setsThreads ? reinterpret_cast<void*>(setVirtualBackendThreads) : nullptr;
}

constexpr RegistryTable kRegistryTable{
    .name = [](Registry*) { return "Virtual"; },
    .deviceCount = [](Registry*) -> size_t { return Process::get().options().virtualCount; },
    .device = [](Registry*, size_t index) { return &devices.at(index).device; },
    .extension = extension,
};

}  // namespace

void registerVirtualDevices(Dev* cpu, const RegistryApi& ggml) {
  if (cpuDevice) return;
  cpuDevice = cpu;
  // Not hooked: the work that they give it is theirs, and not the host's.
  cpuTable = originalTableOf(cpu);
  int ordinal = 0;
  for (VirtualDev& each : devices) {
    each.device = {kDeviceTable, &registry, &each};
    std::snprintf(each.name.data(), each.name.size(), "Virtual%d", ordinal++);
    describeVirtualBufferType(each.bufferType, &each.device);
  }
  describeVirtualHostBufferType(hostBufferType, &devices[0].device);
  registry = {layout.apiVersion, kRegistryTable, nullptr};
  ggml.registerBackend(&registry);
}

}  // namespace hostfence::ggml
