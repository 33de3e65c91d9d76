#include "ggml/input_ring.h"

#include <utility>

#include "ggml/api.h"
#include "ggml/hooks.h"
#include "ggml/process.h"

namespace hostfence::ggml {
namespace {

// A backend replays its cached graph, old addresses and all, when the uid is unchanged. Folding the
// slot into the uid forbids that exactly when the addresses have moved. ggml counts uids up from 1,
// so the top 20 bits are free.
uint64_t uidInSlot(uint64_t uid, uint64_t slotSerial) {
  constexpr int kUidBits = 44;
  const bool fits = uid >> kUidBits == 0 && slotSerial >> (64 - kUidBits) == 0;
  return uid != 0 && fits ? uid | slotSerial << kUidBits : 0;
}

}  // namespace

InputRing::InputRing(Backend* backend, const Timeline& timeline)
    : backend_(backend),
      device_(fieldsOf(backend).device),
      timeline_(timeline),
      slots_(Process::get().options().ringDepth),
      ring_(*this, slots_.size(), Process::get().options().ringCap) {}

InputRing::~InputRing() { ring_.clear(); }

std::optional<Status> InputRing::submitCopy(Graph& graph, HostOperands& operands,
                                            const Submit& submit) {
  const std::optional<size_t> index = ring_.acquire(operands.packedSize());
  if (!index) return std::nullopt;
  Slot& slot = slots_[*index];

  operands.moveInto(slot.buffer);
  const uint64_t uid = uidOf(graph);
  setUid(graph, uidInSlot(uid, slot.serial));
  const Status status = submit(graph);
  setUid(graph, uid);

  slot.tick = timeline_.submitted();
  if (slot.fence) tableOf(backend_).recordEvent(backend_, slot.fence);
  return status;
}

void InputRing::wait(size_t slot) {
  if (Event* fence = slots_[slot].fence) {
    device_->table.synchronizeEvent(device_, fence);
  } else {
    tableOf(backend_).synchronize(backend_);
  }
}

bool InputRing::allocate(size_t slot, uint64_t bytes) {
  BufferType* pinned = computableHostType(device_);
  Buffer* buffer = pinned ? tableOf(pinned).allocate(pinned, bytes) : nullptr;
  if (!buffer) return false;
  // Out of pinned memory, a backend hands out pageable memory, which it cannot compute on.
  if (fieldsOf(buffer).type != pinned) {
    api().freeBuffer(buffer);
    return false;
  }
  const bool hasEvents = device_->table.createEvent && tableOf(backend_).recordEvent;
  slots_[slot] = {buffer, hasEvents ? device_->table.createEvent(device_) : nullptr, 0,
                  ++lastSerial_};
  Process::get().reporter().countRingBytes(static_cast<int64_t>(fieldsOf(buffer).size));
  return true;
}

void InputRing::release(size_t slot) {
  const Slot released = std::exchange(slots_[slot], {});
  Process::get().reporter().countRingBytes(-static_cast<int64_t>(fieldsOf(released.buffer).size));
  if (released.fence) device_->table.freeEvent(device_, released.fence);
  onBufferFree(released.buffer);
  api().freeBuffer(released.buffer);
}

}  // namespace hostfence::ggml
