#include "attach/ggml/ring/pinned_ring.h"

#include <utility>

#include "attach/ggml/abi/api.h"
#include "attach/ggml/abi/families.h"

namespace hostfence::ggml {

PinnedRing::PinnedRing(Attachment& attachment, Backend* backend, const Timeline& timeline)
    : attachment_(attachment),
      backend_(backend),
      device_(fieldsOf(backend).device),
      timeline_(timeline),
      slots_(attachment_.options().ringDepth),
      ring_(*this, slots_.size()) {}

PinnedRing::~PinnedRing() { ring_.clear(); }

PinnedRing::Slot* PinnedRing::acquire(uint64_t bytes, PinnedRing& sibling) {
  const uint64_t cap = attachment_.options().ringCap;
  std::optional<size_t> slot = ring_.acquire(bytes, cap - sibling.ring_.bytes());
  if (!slot && bytes <= cap && sibling.ring_.bytes() > 0) {
    sibling.ring_.clear();
    slot = ring_.acquire(bytes, cap);
  }
  return slot ? &slots_[*slot] : nullptr;
}

PinnedRing::Slot* PinnedRing::current() {
  Slot& slot = slots_[ring_.current()];
  return slot.buffer ? &slot : nullptr;
}

void PinnedRing::fence(Slot& slot) const {
  if (!slot.fence || !isPending(slot) || timeline_.isPending(slot.fenced)) return;
  tableOf(backend_).recordEvent(backend_, slot.fence);
  slot.fenced = timeline_.submitted();
}

void PinnedRing::wait(size_t slot) {
  if (slots_[slot].fenced >= slots_[slot].lastUse) {
    device_->table.synchronizeEvent(device_, slots_[slot].fence);
  } else {
    tableOf(backend_).synchronize(backend_);
  }
}

bool PinnedRing::allocate(size_t slot, uint64_t bytes) {
  const DevTable& table = device_->table;
  BufferType* pinned = pinnedTypeOf(device_);
  Buffer* buffer = pinned ? tableOf(pinned).allocate(pinned, bytes) : nullptr;
  if (!buffer) return false;
  // Out of pinned memory, a backend hands out pageable memory, which it cannot compute on.
  if (fieldsOf(buffer).type != pinned) {
    api().freeBuffer(buffer);
    return false;
  }
  const bool hasEvents = table.createEvent && tableOf(backend_).recordEvent;
  slots_[slot] = {buffer, ++lastSerial_, hasEvents ? table.createEvent(device_) : nullptr};
  attachment_.reporter().countRingBytes(static_cast<int64_t>(fieldsOf(buffer).size));
  return true;
}

void PinnedRing::release(size_t slot) {
  const Slot released = std::exchange(slots_[slot], {});
  attachment_.reporter().countRingBytes(-static_cast<int64_t>(fieldsOf(released.buffer).size));
  if (released.fence) device_->table.freeEvent(device_, released.fence);
  attachment_.onFree(released.buffer);
  api().freeBuffer(released.buffer);
}

}  // namespace hostfence::ggml
