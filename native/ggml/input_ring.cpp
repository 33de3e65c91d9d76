#include "ggml/input_ring.h"

#include <utility>

#include "ggml/api.h"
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
  const uint64_t uid = std::exchange(graph.uid, uidInSlot(graph.uid, slot.serial));
  const Status status = submit(graph);
  graph.uid = uid;

  slot.tick = timeline_.submitted();
  if (slot.fence) backend_->table.recordEvent(backend_, slot.fence);
  return status;
}

void InputRing::wait(size_t slot) {
  if (Event* fence = slots_[slot].fence) {
    backend_->device->table.synchronizeEvent(backend_->device, fence);
  } else {
    backend_->table.synchronize(backend_);
  }
}

bool InputRing::allocate(size_t slot, uint64_t bytes) {
  Dev* device = backend_->device;
  BufferType* pinned =
      device->table.hostBufferType ? device->table.hostBufferType(device) : nullptr;
  if (!pinned || !device->table.supportsBufferType(device, pinned)) return false;
  Buffer* buffer = pinned->table.allocate(pinned, bytes);
  if (!buffer) return false;
  // Out of pinned memory, a backend hands out pageable memory, which it cannot compute on.
  if (buffer->type != pinned) {
    api().freeBuffer(buffer);
    return false;
  }
  const bool hasEvents = device->table.createEvent && backend_->table.recordEvent;
  slots_[slot] = {buffer, hasEvents ? device->table.createEvent(device) : nullptr, 0,
                  ++lastSerial_};
  Process::get().countRingBytes(static_cast<int64_t>(buffer->size));
  return true;
}

void InputRing::release(size_t slot) {
  const Slot released = std::exchange(slots_[slot], {});
  Process::get().countRingBytes(-static_cast<int64_t>(released.buffer->size));
  if (released.fence) backend_->device->table.freeEvent(backend_->device, released.fence);
  onBufferFree(released.buffer);
  api().freeBuffer(released.buffer);
}

}  // namespace hostfence::ggml
