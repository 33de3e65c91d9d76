#include "attach/ggml/virtual/memory.h"

#include <cstring>
#include <new>

#include "attach/ggml/abi/api.h"
#include "attach/ggml/graph/tensors.h"
#include "attach/ggml/hooks/buffers.h"
#include "attach/ggml/tracking/process.h"
#include "attach/ggml/tracking/shield.h"
#include "attach/ggml/tracking/side_table.h"

namespace hostfence::ggml {
namespace {

constexpr size_t kDeviceAlignment = 128;

struct Backing {
  Buffer* buffer;
  std::shared_ptr<Allocation> allocation;
  std::byte* base;  // What tensors point into: the host's address, where there is one.
};

using Backings = SideTable<Buffer, Backing>;

const Backing& backingOf(Buffer* buffer) {
  return *static_cast<const Backing*>(fieldsOf(buffer).context);
}

void freeBuffer(Buffer* buffer) {
  // ggml's exported free, where this is normally seen, may have been inlined.
  onBufferFree(buffer);
  Backings::get().take(buffer);
}

// As on a GPU, none of these is ordered against queued work.
constexpr BufferTable kBufferTable{
    .free = freeBuffer,
    .base = [](Buffer* buffer) { return backingOf(buffer).base; },
    .initTensor = nullptr,
    .fill = [](Buffer*, Tensor* tensor, uint8_t value, size_t offset,
               size_t size) { std::memset(tensor->data + offset, value, size); },
    .set = [](Buffer*, Tensor* tensor, const void* from, size_t offset,
              size_t size) { std::memcpy(tensor->data + offset, from, size); },
    .get = [](Buffer*, const Tensor* tensor, void* to, size_t offset,
              size_t size) { std::memcpy(to, tensor->data + offset, size); },
    .set2d = nullptr,
    .get2d = nullptr,
    .copy = nullptr,
    .clear =
        [](Buffer* buffer, uint8_t value) {
          std::memset(backingOf(buffer).base, value, fieldsOf(buffer).size);
        },
    .reset = nullptr,
    .setMany = nullptr,
    .getMany = nullptr,
    .copyMany = nullptr,
};

// Null if the device is full.
std::shared_ptr<Backing> newBacking(BufferType* type, size_t size) {
  const Process& process = Process::get();
  const bool trappable = process.sanitizer() && process.options().guard == GuardKind::Trap;
  auto backing = std::make_shared<Backing>();
  try {
    const MemoryKind kind = api().isHost(type) ? MemoryKind::Pinned : MemoryKind::Device;
    backing->allocation = virtualDevice().allocate(kind, size, trappable);
  } catch (const std::bad_alloc&) {
    return nullptr;
  }
  const auto mapping = backing->allocation->hostMapping();
  backing->base = mapping ? mapping->host() : backing->allocation->deviceAddress();
  return backing;
}

Buffer* allocate(BufferType* type, size_t size) {
  const char* call = "ggml_backend_buft_alloc_buffer";
  Buffer* buffer = nullptr;
  attempt(call, [&] {
    const std::shared_ptr<Backing> backing = newBacking(type, size);
    if (!backing) return;
    Owned<Buffer> table;
    setTable(table.get(), kBufferTable);
    backing->buffer = api().createBuffer(type, table, backing.get(), size);
    Backings::get().put(backing->buffer, backing);
    buffer = backing->buffer;
  });
  // ggml's exported allocation may have been inlined.
  attemptToHook(call, [&] { hookBuffer(buffer); });
  return buffer;
}

}  // namespace

VirtualDevice& virtualDevice() {
  static auto* const device = new VirtualDevice(Process::get().options().timing, physicalMemory());
  return *device;
}

void describeVirtualBufferType(Owned<BufferType>& type, Dev* device) {
  BufferTypeTable table{};
  table.name = [](BufferType* self) {
    Dev* own = fieldsOf(self).device;
    return own->table.name(own);
  };
  table.allocate = allocate;
  table.alignment = [](BufferType*) { return kDeviceAlignment; };
  type.fill(table, {device, nullptr});
}

void describeVirtualHostBufferType(Owned<BufferType>& type, Dev* device) {
  BufferTypeTable table{};
  table.name = [](BufferType*) { return "Virtual_Host"; };
  table.allocate = allocate;
  table.alignment = [](BufferType*) -> size_t { return pageSize(); };
  table.isHost = [](BufferType*) { return true; };
  type.fill(table, {device, nullptr});
}

std::shared_ptr<Allocation> virtualAllocationOf(Buffer* buffer) {
  return buffer && tableOf(buffer).free == freeBuffer ? backingOf(buffer).allocation : nullptr;
}

Buffer* virtualHostBufferAt(const std::byte* address) {
  const auto backing = Backings::get().findIf([&](const Backing& candidate) {
    const auto offset =
        reinterpret_cast<uintptr_t>(address) - reinterpret_cast<uintptr_t>(candidate.base);
    return offset < candidate.allocation->size() && candidate.allocation->hostMapping();
  });
  return backing ? backing->buffer : nullptr;
}

DeviceAddress toDeviceAddress(Buffer* buffer, const std::byte* address) {
  const std::shared_ptr<Allocation> owner = virtualAllocationOf(buffer);
  if (!owner || !address) return {const_cast<std::byte*>(address), nullptr};
  return {owner->deviceAddress() + offsetIn(buffer, address), owner};
}

}  // namespace hostfence::ggml
