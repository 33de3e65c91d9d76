#include "attach/ggml/virtual/virtual_gpu.h"

#include <array>
#include <cstdio>
#include <string_view>

#include "attach/ggml/abi/families.h"
#include "attach/ggml/virtual/memory.h"

namespace hostfence::ggml {
namespace {

struct VirtualDev {
  Dev device{};
  Owned<BufferType> bufferType;
  std::array<char, 16> name{};
};

// The context of their registry.
struct VirtualGpus {
  VirtualMemory memory;
  Dev* cpu;
  DevTable cpuTable;
  std::array<VirtualDev, kMostVirtualDevices> devices{};
  Owned<BufferType> hostBufferType{};  // As in CUDA, all devices share one.
  Registry registry{};

  const Options& options() const { return memory.attachment().options(); }
};

VirtualDev& selfOf(Dev* device) { return *static_cast<VirtualDev*>(device->context); }
VirtualGpus& gpusOf(Registry* registry) { return *static_cast<VirtualGpus*>(registry->context); }
VirtualGpus& gpusOf(Dev* device) { return gpusOf(device->registry); }
VirtualKind kindOf(Dev* device) { return gpusOf(device).options().virtualKind; }
bool isDiscrete(Dev* device) { return kindOf(device) == VirtualKind::Discrete; }

// Accepting host buffers is what lets the race happen.
bool supportsBufferType(Dev* device, BufferType* type) {
  return type == selfOf(device).bufferType.get() ||
         (type == gpusOf(device).hostBufferType.get() && kindOf(device) == VirtualKind::Integrated);
}

void memory(Dev* device, size_t* free, size_t* total) {
  const MemoryInfo info = gpusOf(device).memory.device().memory();
  *free = info.free;
  *total = info.total;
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
  VirtualGpus& gpus = gpusOf(self);
  Backend* cpu = gpus.cpuTable.createBackend(gpus.cpu, nullptr);
  Backend* backend = nullptr;
  const auto create = [&] { backend = createVirtualBackend(gpus.memory, self, cpu); };
  if (cpu && !gpus.memory.attachment().attempt("ggml_backend_dev_init", create))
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
        [](Dev* self) {
          return isDiscrete(self) ? "hostfence virtual discrete GPU"
                                  : "hostfence virtual integrated GPU";
        },
    .memory = memory,
    .type = [](Dev* self) { return isDiscrete(self) ? DevType::Gpu : DevType::IntegratedGpu; },
    .properties = properties,
    .createBackend = createBackend,
    .bufferType = [](Dev* self) { return selfOf(self).bufferType.get(); },
    .hostBufferType = [](Dev* self) { return gpusOf(self).hostBufferType.get(); },
    .wrapHostPointer = nullptr,
    .supportsOp =
        [](Dev* self, const Tensor* node) {
          return gpusOf(self).cpuTable.supportsOp(gpusOf(self).cpu, node);
        },
    .supportsBufferType = supportsBufferType,
    .wantsOp = wantsOp,
    .createEvent = createVirtualEvent,
    .freeEvent = freeVirtualEvent,
    .synchronizeEvent = synchronizeVirtualEvent,
};

void* extension(Registry* registry, const char* name) {
  if (std::string_view(name) == "ggml_backend_set_n_threads")
    return reinterpret_cast<void*>(setVirtualBackendThreads);
  VirtualGpus& gpus = gpusOf(registry);
  return rulesOf(&gpus.devices[0].device, gpus.options()).hasOwnAllReduce ? allReduceFunction(name)
                                                                          : nullptr;
}

constexpr RegistryTable kRegistryTable{
    .name = [](Registry*) { return "Virtual"; },
    .deviceCount = [](Registry* self) -> size_t { return gpusOf(self).options().virtualCount; },
    .device = [](Registry* self, size_t index) { return &gpusOf(self).devices.at(index).device; },
    .extension = extension,
};

}  // namespace

void registerVirtualDevices(Attachment& attachment, Dev* cpu, const DevTable& cpuTable,
                            const RegistryApi& ggml) {
  static constinit VirtualGpus* gpus = nullptr;  // ggml keeps them for good.
  if (gpus) return;
  gpus = new VirtualGpus{VirtualMemory(attachment), cpu, cpuTable};
  int ordinal = 0;
  for (VirtualDev& each : gpus->devices) {
    each.device = {kDeviceTable, &gpus->registry, &each};
    std::snprintf(each.name.data(), each.name.size(), "Virtual%d", ordinal++);
    gpus->memory.describeType(each.bufferType, &each.device);
  }
  gpus->memory.describeHostType(gpus->hostBufferType, &gpus->devices[0].device);
  gpus->registry = {layout.apiVersion, kRegistryTable, gpus};
  ggml.registerBackend(&gpus->registry);
}

}  // namespace hostfence::ggml
