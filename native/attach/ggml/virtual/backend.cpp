#include "attach/ggml/virtual/virtual_gpu.h"

#include <array>
#include <cstdlib>
#include <cstring>
#include <new>

#include "attach/ggml/abi/families.h"
#include "attach/ggml/abi/layout.h"
#include "attach/ggml/graph/tensors.h"
#include "attach/ggml/virtual/captured_graph.h"
#include "base/text.h"
#include "platform/process.h"

namespace hostfence::ggml {
namespace {

constexpr std::array<uint8_t, 16> kGuid{'h', 'o', 's', 't', 'f', 'e', 'n', 'c',
                                        'e', '-', 'v', 'i', 'r', 't', 'u', 'a'};

struct VirtualBackend {
  Owned<Backend> backend;
  VirtualMemory& memory;
  Backend* cpu;
  VirtualStream stream;
  GraphCache graphs;
  FamilyRules rules;
  int threads = 0;  // 0 leaves the CPU's default.
};

struct BackendEvent : VirtualEvent {
  Event event{};
};

VirtualBackend& selfOf(Backend* backend) {
  return *static_cast<VirtualBackend*>(fieldsOf(backend).context);
}
BackendEvent& selfOf(Event* event) { return *static_cast<BackendEvent*>(event->context); }

// Most of ggml's calls return nothing, so like its GPU backends this one can only abort.
[[noreturn]] void failDevice(const std::string& cause) {
  tell("the virtual device failed: " + printable(cause));
  std::abort();
}

template <auto kSlot>
struct OrAbort;

template <typename Result, typename... Arguments, Result (*kSlot)(Arguments...)>
struct OrAbort<kSlot> {
  static Result slot(Arguments... arguments) noexcept {
    try {
      return kSlot(arguments...);
    } catch (const std::exception& error) {
      failDevice(error.what());
    }
  }
};

void synchronize(Backend* backend) { selfOf(backend).stream.synchronize(); }

void synchronizeEvent(Event* event) { selfOf(event).synchronize(); }

void freeBackend(Backend* backend) {
  synchronize(backend);
  VirtualBackend* self = &selfOf(backend);
  tableOf(self->cpu).free(self->cpu);
  delete self;
}

void setThreads(Backend* cpu, int threads) {
  Registry* registry = fieldsOf(cpu).device->registry;
  void* setter = registry->table.extension(registry, "ggml_backend_set_n_threads");
  if (setter && threads > 0) reinterpret_cast<void (*)(Backend*, int)>(setter)(cpu, threads);
}

Status compute(Backend* backend, Graph* graph) {
  if (const std::string fault = faultOnGpu(*graph); !fault.empty()) failDevice(fault);
  VirtualBackend& self = selfOf(backend);
  std::shared_ptr<CapturedGraph> captured = self.graphs.lookUp(*graph);
  auto held = captured->holdMemory();
  if (!held) return Status::Failed;
  self.stream.enqueue([captured, held = std::move(*held), cpu = self.cpu, threads = self.threads] {
    setThreads(cpu, threads);
    if (captured->computeOn(cpu) != Status::Success) throw DeviceError("a graph did not compute");
  });
  return Status::Success;
}

void enqueueCopy(Backend* backend, DeviceAddress from, DeviceAddress to, size_t size) {
  selfOf(backend).stream.enqueue([from = std::move(from), to = std::move(to), size] {
    std::memcpy(to.address, from.address, size);
  });
}

bool isPinnedFor(Backend* backend, const std::byte* address) {
  const VirtualBackend& self = selfOf(backend);
  return self.memory.hostBufferAt(address) && canUsePinned(fieldsOf(backend).device, self.rules);
}

void setAsync(Backend* backend, Tensor* tensor, const void* from, size_t offset, size_t size) {
  const auto* source = static_cast<const std::byte*>(from);
  DeviceAddress target = toDeviceAddress(bufferOf(*tensor), tensor->data + offset);
  if (Buffer* pinned = selfOf(backend).memory.hostBufferAt(source)) {
    enqueueCopy(backend, toDeviceAddress(pinned, source), std::move(target), size);
  } else {
    // As drivers do, stage a pageable source during the call.
    selfOf(backend).stream.enqueue([staged = std::vector(source, source + size), target] {
      std::copy(staged.begin(), staged.end(), target.address);
    });
  }
  if (selfOf(backend).rules.pageableUploadWaits && !isPinnedFor(backend, source))
    synchronize(backend);
}

void getAsync(Backend* backend, const Tensor* tensor, void* to, size_t offset, size_t size) {
  const auto* target = static_cast<const std::byte*>(to);
  enqueueCopy(backend, toDeviceAddress(bufferOf(*tensor), tensor->data + offset),
              toDeviceAddress(selfOf(backend).memory.hostBufferAt(target), target), size);
  if (selfOf(backend).rules.pageableDownloadWaits && !isPinnedFor(backend, target))
    synchronize(backend);
}

bool acceptsCopy(Backend* source, Backend* target, const Tensor& from, const Tensor& to) {
  const FamilyRules& rules = selfOf(target).rules;
  if (!virtualAllocationOf(bufferOf(from)) || !virtualAllocationOf(bufferOf(to)) || isOnHost(to))
    return false;
  if (isOnHost(from))
    return rules.copyStream == CopyStream::Target && isPinnedFor(target, from.data);
  const auto typeOf = [](const Tensor& tensor) { return fieldsOf(bufferOf(tensor)).type; };
  if (!rules.copiesBetweenDevices) return typeOf(from) == typeOf(to);
  return rules.copyStream == CopyStream::Target ||
         fieldsOf(source).device->registry == fieldsOf(target).device->registry;
}

bool copyAsync(Backend* source, Backend* target, const Tensor* from, Tensor* to) {
  if (!acceptsCopy(source, target, *from, *to)) return false;
  const bool isPeer = fieldsOf(source).device->registry == fieldsOf(target).device->registry;
  const bool onTarget = selfOf(target).rules.copyStream == CopyStream::Target;
  const auto orderTargetAfterSource = [&] {
    if (isPeer) selfOf(target).stream.wait(*selfOf(source).stream.record());
  };
  if (onTarget) orderTargetAfterSource();
  enqueueCopy(onTarget ? target : source, toDeviceAddress(bufferOf(*from), from->data),
              toDeviceAddress(bufferOf(*to), to->data), footprintOf(*from).span().size());
  if (!onTarget) orderTargetAfterSource();
  return true;
}

void recordEvent(Backend* backend, Event* event) { selfOf(event).record(selfOf(backend).stream); }
void waitEvent(Backend* backend, Event* event) { selfOf(event).makeWait(selfOf(backend).stream); }

}  // namespace

Backend* createVirtualBackend(VirtualMemory& memory, Dev* device, Backend* cpu) {
  BackendTable table{};
  table.name = [](Backend* backend) {
    Dev* own = fieldsOf(backend).device;
    return own->table.name(own);
  };
  table.free = OrAbort<freeBackend>::slot;
  table.setAsync = OrAbort<setAsync>::slot;
  table.getAsync = OrAbort<getAsync>::slot;
  table.copyAsync = OrAbort<copyAsync>::slot;
  table.synchronize = OrAbort<synchronize>::slot;
  table.compute = OrAbort<compute>::slot;
  table.recordEvent = OrAbort<recordEvent>::slot;
  table.waitEvent = OrAbort<waitEvent>::slot;

  auto* self = new VirtualBackend{{},  memory,
                                  cpu, VirtualStream(memory.device().engine()),
                                  {},  rulesOf(device, memory.attachment().options())};
  setGuid(self->backend.get(), kGuid.data());
  return self->backend.fill(table, {device, self});
}

void enqueueOnVirtualBackend(Backend* backend, std::function<void()> work) {
  selfOf(backend).stream.enqueue(std::move(work));
}

void setVirtualBackendThreads(Backend* backend, int threads) { selfOf(backend).threads = threads; }

Event* createVirtualEvent(Dev* device) {
  auto* self = new (std::nothrow) BackendEvent;
  if (!self) return nullptr;
  self->event = {device, self};
  return &self->event;
}

void freeVirtualEvent(Dev* /*device*/, Event* event) { delete &selfOf(event); }

void synchronizeVirtualEvent(Dev* /*device*/, Event* event) {
  OrAbort<synchronizeEvent>::slot(event);
}

}  // namespace hostfence::ggml
