#include "attach/ggml/hooks/hooks.h"

#include <string_view>
#include <utility>

#include "attach/ggml/abi/api.h"
#include "attach/ggml/graph/tensors.h"
#include "attach/ggml/hooks/side_table.h"
#include "attach/ggml/tracking/timeline.h"
#include "attach/ggml/virtual/memory.h"
#include "attach/layers.h"
#include "core/report/suppressions.h"

namespace hostfence::ggml {
namespace {

struct HookedBuffer : KnownBuffer {
  explicit HookedBuffer(Attachment& own) : attachment(own) {}
  AccessList hostAccesses() const { return {attachment, Actor::Host}; }

  Attachment& attachment;
  BufferTable original{};
  void (*ownFree)(Buffer*) = nullptr;  // It is set only while the slot `free` is hooked.
};

using Buffers = SideTable<Buffer, HookedBuffer>;

std::shared_ptr<HookedBuffer> hookedOf(Buffer* buffer) { return Buffers::get().find(buffer); }

// A backend that makes a blocking call is carrying out work in its own order, and must not wait for
// itself.
bool addsWaitsHere(const Attachment& attachment) {
  return attachment.addsWaits() && DeclaredWork::depth == 0;
}

// The safe policies make a blocking call wait for downloads into the host memory that it touches.
void awaitDownloads(Attachment& attachment, const Tensor& tensor, size_t offset, size_t size,
                    const void* callersSide) {
  if (!addsWaitsHere(attachment)) return;
  if (isOnHost(tensor)) waitForDownloadsTo(attachment, addressesOf(tensor.data + offset, size));
  if (callersSide) waitForDownloadsTo(attachment, addressesOf(callersSide, size));
}

void fill(Buffer* buffer, Tensor* tensor, uint8_t value, size_t offset, size_t size) {
  const auto hooked = hookedOf(buffer);
  const UpperCall upper(hooked->attachment.reporter());
  awaitDownloads(hooked->attachment, *tensor, offset, size, nullptr);
  hooked->hostAccesses()
      .part(*tensor, Mode::Write, offset, size)
      .check("ggml_backend_tensor_memset");
  hooked->original.fill(buffer, tensor, value, offset, size);
}

void set(Buffer* buffer, Tensor* tensor, const void* from, size_t offset, size_t size) {
  const auto hooked = hookedOf(buffer);
  const UpperCall upper(hooked->attachment.reporter());
  awaitDownloads(hooked->attachment, *tensor, offset, size, from);
  hooked->hostAccesses()
      .pointer(from, Mode::Read, size, *tensor)
      .part(*tensor, Mode::Write, offset, size)
      .check("ggml_backend_tensor_set");
  hooked->original.set(buffer, tensor, from, offset, size);
}

void get(Buffer* buffer, const Tensor* tensor, void* to, size_t offset, size_t size) {
  const auto hooked = hookedOf(buffer);
  const UpperCall upper(hooked->attachment.reporter());
  awaitDownloads(hooked->attachment, *tensor, offset, size, to);
  hooked->hostAccesses()
      .part(*tensor, Mode::Read, offset, size)
      .pointer(to, Mode::Write, size, *tensor)
      .check("ggml_backend_tensor_get");
  hooked->original.get(buffer, tensor, to, offset, size);
}

bool copy(Buffer* buffer, const Tensor* from, Tensor* to) {
  const auto hooked = hookedOf(buffer);
  const UpperCall upper(hooked->attachment.reporter());
  // If the copy is refused, ggml falls back on `get` and `set`, which do their own checking.
  if (!hooked->original.copy(buffer, from, to)) return false;
  hooked->hostAccesses()
      .tensor(*from, Mode::Read)
      .tensor(*to, Mode::Write)
      .check("ggml_backend_tensor_copy");
  return true;
}

void clear(Buffer* buffer, uint8_t value) {
  const auto hooked = hookedOf(buffer);
  const UpperCall upper(hooked->attachment.reporter());
  if (addsWaitsHere(hooked->attachment)) waitForUsersOf(hooked->attachment, buffer);
  hooked->hostAccesses()
      .bytes(buffer, Mode::Write, {0, hooked->size}, "the buffer")
      .check(kGgmlClear);
  hooked->original.clear(buffer, value);
}

void freeThroughSlot(Buffer* buffer) {
  hookedOf(buffer)->attachment.onFree(buffer);  // This gives the slot back.
  tableOf(buffer).free(buffer);
}

// Most backends know their own buffers by the slot `free`. These go by the buffer's type instead.
bool mayHookFree(Buffer* buffer) {
  if (virtualAllocationOf(buffer)) return false;
  const std::string_view type = api().typeName(fieldsOf(buffer).type);
  return type == "CPU" || type.ends_with("_Host") || type.starts_with("Vulkan");
}

// The slots of `table` that are not hooked yet are newer than those in `original`: a buffer type
// that builds on another replaces some after that one has allocated.
void hookTable(BufferTable& table, BufferTable& original, bool isChecking) {
  const auto hook = [&](auto slot, auto replacement) {
    if (table.*slot == replacement) return;
    original.*slot = table.*slot;
    hookSlot(table.*slot, replacement);
  };
  hook(&BufferTable::fill, fill);
  hook(&BufferTable::set, set);
  hook(&BufferTable::get, get);
  hook(&BufferTable::copy, copy);
  hook(&BufferTable::clear, clear);
  // ggml then makes the plain calls instead, which is slower, and only the checker must see them
  // all.
  if (!isChecking) return;
  table.set2d = table.get2d = table.setMany = table.getMany = table.copyMany = nullptr;
}

std::shared_ptr<KnownBuffer> hookBuffer(Attachment& attachment, Buffer* buffer) {
  if (!buffer || (!attachment.sanitizer() && !attachment.addsWaits())) return nullptr;
  Tracker& tracker = attachment.tracker();
  const std::lock_guard lock(tracker.mutex());
  BufferTable table = tableOf(buffer);
  if (!table.set || !table.base) return nullptr;
  const auto before = hookedOf(buffer);
  if (before && table.set == set) return before;

  const auto hooked = std::make_shared<HookedBuffer>(attachment);
  // With no slot hooked, this is a new buffer at the address of one whose free went unseen.
  if (before && table.clear == clear) hooked->original = before->original;
  if (before) tracker.buffers().forget(*before);
  hookTable(table, hooked->original, attachment.sanitizer() != nullptr);
  if (before && table.free == freeThroughSlot) {
    hooked->ownFree = before->ownFree;
  } else if (attachment.missesInnerCalls() && table.free && mayHookFree(buffer)) {
    hooked->ownFree = std::exchange(table.free, freeThroughSlot);
  }
  hooked->buffer = buffer;
  hooked->size = fieldsOf(buffer).size;
  if (const Range addresses = hostAddressesOf(buffer); !addresses.empty())
    hooked->base = addresses.begin;
  hooked->isPinned = isPinned(buffer);
  if (const auto allocation = virtualAllocationOf(buffer))
    hooked->mapping = allocation->hostMapping();
  if (const GuardHandover handOver = handOverGuard;
      handOver && hooked->base != 0 && !hooked->mapping)
    hooked->mapping = handOver(reinterpret_cast<const void*>(hooked->base), hooked->size);
  Buffers::get().put(buffer, hooked);
  tracker.buffers().add(hooked);
  setTable(buffer, table);
  return hooked;
}

void onBufferFree(Attachment& attachment, Buffer* buffer) {
  if (buffer && attachment.addsWaits()) waitForUsersOf(attachment, buffer);
  const char* call = "ggml_backend_buffer_free";
  // An empty buffer has no memory, and so makes no call to its runtime.
  if (buffer && tableOf(buffer).free)
    attachment.attempt(call, [&] { waitAsFreeWould(attachment, buffer); });
  const auto hooked = Buffers::get().take(buffer);
  if (!hooked) return;
  if (BufferTable table = tableOf(buffer); table.free == freeThroughSlot) {
    table.free = hooked->ownFree;
    setTable(buffer, table);
  }
  const std::lock_guard lock(attachment.tracker().mutex());
  if (hooked->isChecked)
    attachment.attempt(call,
                       [&] { attachment.sanitizer()->free(hooked->id, attachment.call(call)); });
  // Whatever has become of the check, no guard may go on reading this memory.
  attachment.attempt(call, [&] { attachment.tracker().buffers().forget(*hooked); });
}

}  // namespace

constinit const Attachment::BufferHooks kBufferHooks{hookBuffer, onBufferFree};

}  // namespace hostfence::ggml
