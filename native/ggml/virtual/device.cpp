#include "ggml/virtual/device.h"

#include <string_view>

#include "ggml/api.h"
#include "ggml/virtual/backend.h"
#include "ggml/virtual/memory.h"

namespace hostfence::ggml {
namespace {

constinit Dev* cpuDevice = nullptr;
constinit DevTable cpuTable{};
constinit Dev device{};
constinit Registry registry{};

void memory(Dev* /*device*/, size_t* free, size_t* total) {
  *total = virtualDevice().capacity();
  *free = *total - virtualDevice().allocated();
}

void properties(Dev* self, DevProperties* result) {
  result->name = self->table.name(self);
  result->description = self->table.description(self);
  memory(self, &result->freeMemory, &result->totalMemory);
  result->type = DevType::IntegratedGpu;
  result->busId = nullptr;
  result->isAsync = result->hasHostBuffers = result->hasEvents = true;
  result->wrapsHostPointers = false;
}

Backend* createBackend(Dev* self, const char* /*params*/) {
  Backend* cpu = cpuTable.createBackend(cpuDevice, nullptr);
  return cpu ? createVirtualBackend(self, cpu) : nullptr;
}

// Like ggml's CUDA and HIP backends, it takes over an op on host weights for a large enough batch.
bool wantsOp(Dev* /*device*/, const Tensor* node) {
  constexpr int64_t kLeastBatch = 32;
  const std::string_view op = api().opName(node->op);
  if (op == "GET_ROWS") return false;
  return node->shape[op == "MUL_MAT_ID" || op == "ROPE" ? 2 : 1] >= kLeastBatch;
}

constexpr DevTable kDeviceTable{
    .name = [](Dev*) { return "Virtual0"; },
    .description = [](Dev*) { return "hostfence virtual integrated GPU"; },
    .memory = memory,
    .type = [](Dev*) { return DevType::IntegratedGpu; },
    .properties = properties,
    .createBackend = createBackend,
    .bufferType = virtualBufferType,
    .hostBufferType = virtualHostBufferType,
    .wrapHostPointer = nullptr,
    .supportsOp = [](Dev*, const Tensor* node) { return cpuTable.supportsOp(cpuDevice, node); },
    // Accepting its own host buffers is what makes it an integrated GPU, and lets the race happen.
    .supportsBufferType = [](Dev* self, BufferType* type) { return type->device == self; },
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
    .deviceCount = [](Registry*) -> size_t { return 1; },
    .device = [](Registry*, size_t) { return &device; },
    .extension = extension,
};

}  // namespace

void registerVirtualDevice(Dev* cpu) {
  if (cpuDevice) return;
  cpuDevice = cpu;
  cpuTable = cpu->table;
  device = {kDeviceTable, &registry, nullptr};
  registry = {kApiVersion, kRegistryTable, nullptr};
  api().registerBackend(&registry);
}

}  // namespace hostfence::ggml
