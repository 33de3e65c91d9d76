#include "attach/ggml/virtual/memory.h"

#include <cstring>
#include <new>

#include "attach/ggml/abi/api.h"
#include "attach/ggml/graph/tensors.h"

namespace hostfence::ggml {
namespace {

constexpr size_t kDeviceAlignment = 128;

// A buffer's context, which the buffer owns.
struct Backing {
  VirtualMemory& memory;
  std::shared_ptr<Allocation> allocation;
  std::byte* base;  // Tensors point into this, which is the host's address if there is one.
};

const Backing& backingOf(Buffer* buffer) {
  return *static_cast<const Backing*>(fieldsOf(buffer).context);
}

void freeBuffer(Buffer* buffer) { backingOf(buffer).memory.free(buffer); }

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

Buffer* allocateBuffer(BufferType* type, size_t size) {
  return static_cast<VirtualMemory*>(fieldsOf(type).context)->allocate(type, size);
}

}  // namespace

Buffer* VirtualMemory::allocate(BufferType* type, size_t size) {
  const char* call = "ggml_backend_buft_alloc_buffer";
  const bool trappable = attachment_.sanitizer() && attachment_.options().guard == GuardKind::Trap;
  const MemoryKind kind = api().isHost(type) ? MemoryKind::Pinned : MemoryKind::Device;
  Buffer* buffer = nullptr;
  attachment_.attempt(call, [&] {
    std::shared_ptr<Allocation> allocation;
    try {
      allocation = device_.allocate(kind, size, trappable);
    } catch (const std::bad_alloc&) {
      return;
    }
    const auto mapping = allocation->hostMapping();
    std::byte* base = mapping ? mapping->host() : allocation->deviceAddress();
    Owned<Buffer> table;
    setTable(table.get(), kBufferTable);
    Buffer* made = api().createBuffer(type, table, new Backing{*this, allocation, base}, size);
    const std::lock_guard lock(mutex_);
    if (mapping) hostBuffers_.add({addressOf(base), size, made});
    buffer = made;
  });
  // ggml's exported allocation, where a buffer is normally seen, may have been inlined.
  attachment_.attemptToHook(call, [&] { attachment_.adopt(buffer); });
  return buffer;
}

void VirtualMemory::free(Buffer* buffer) {
  attachment_.onFree(buffer);  // ggml's exported free may have been inlined too.
  const std::unique_ptr<const Backing> backing(&backingOf(buffer));
  attachment_.attempt("ggml_backend_buffer_free", [&] {
    const std::lock_guard lock(mutex_);
    hostBuffers_.remove({addressOf(backing->base), backing->allocation->size(), buffer});
  });
}

void VirtualMemory::describeType(Owned<BufferType>& type, Dev* device) {
  BufferTypeTable table{};
  table.name = [](BufferType* self) {
    Dev* own = fieldsOf(self).device;
    return own->table.name(own);
  };
  table.allocate = allocateBuffer;
  table.alignment = [](BufferType*) { return kDeviceAlignment; };
  type.fill(table, {device, this});
}

void VirtualMemory::describeHostType(Owned<BufferType>& type, Dev* device) {
  BufferTypeTable table{};
  table.name = [](BufferType*) { return "Virtual_Host"; };
  table.allocate = allocateBuffer;
  table.alignment = [](BufferType*) -> size_t { return pageSize(); };
  table.isHost = [](BufferType*) { return true; };
  type.fill(table, {device, this});
}

Buffer* VirtualMemory::hostBufferAt(const std::byte* address) const {
  const std::lock_guard lock(mutex_);
  const auto* found = hostBuffers_.holding(addressOf(address), 1);
  return found ? found->owner : nullptr;
}

std::shared_ptr<Allocation> virtualAllocationOf(Buffer* buffer) {
  return buffer && tableOf(buffer).free == freeBuffer ? backingOf(buffer).allocation : nullptr;
}

DeviceAddress toDeviceAddress(Buffer* buffer, const std::byte* address) {
  const std::shared_ptr<Allocation> owner = virtualAllocationOf(buffer);
  if (!owner || !address) return {const_cast<std::byte*>(address), nullptr};
  return {owner->deviceAddress() + offsetIn(buffer, address), owner};
}

}  // namespace hostfence::ggml
