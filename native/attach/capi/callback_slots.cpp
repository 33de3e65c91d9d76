#include "attach/capi/callback_slots.h"

#include <utility>

namespace hostfence::capi {

void* CallbackSlots::acquire(uint64_t bytes, uint64_t spare) {
  // The program would need one such buffer without a ring, too.
  const uint64_t largest = std::max(largest_, bytes);
  isHeld_ = ring_.acquire(bytes, largest + spare).has_value();
  if (isHeld_) largest_ = largest;
  return held();
}

void CallbackSlots::fence(void* stream, bool releases) {
  Slot& slot = slots_[ring_.current()];
  std::exception_ptr failure;
  try {
    record(slot, stream);
  } catch (...) {
    failure = std::current_exception();
  }
  isHeld_ = !releases;
  if (releases && slot.isLost) {
    // New memory takes the slot's place, so that the ring goes on at its full depth.
    Slot lost = std::exchange(slot, {});
    ring_.abandon(ring_.current());
    lost_.push_back(std::move(lost));
  }
  if (failure) std::rethrow_exception(failure);
}

void CallbackSlots::record(Slot& slot, void* stream) {
  const bool wasLost = std::exchange(slot.isLost, true);
  if (slot.pending == slot.fences.size()) {
    void* event = backend_.callbacks.create_event(backend_.user);
    if (!event) throw std::runtime_error("create_event failed, so the slot has no fence");
    slot.fences.push_back({event, {}});
  }
  Fence& fence = slot.fences[slot.pending];
  // Declared first, or it could stand for work that another thread submits behind the real event.
  // If that is refused, the real one is still recorded.
  std::exception_ptr refusal;
  try {
    fence.recording = {};
    declare([&](const CallRef&) { fence.recording = backend_.context->record(stream); });
  } catch (...) {
    refusal = std::current_exception();
  }
  if (const int code = backend_.callbacks.record(backend_.user, fence.event, stream); code != 0) {
    throw std::runtime_error("record returned " + std::to_string(code) +
                             ", so the slot has no fence");
  }
  ++slot.pending;
  slot.isLost = wasLost;
  if (refusal) std::rethrow_exception(refusal);
}

void CallbackSlots::giveBack() {
  if (isHeld_) return ring_.clearSpares();
  ring_.clear();
}

void CallbackSlots::waitForAll() {
  for (Slot& slot : slots_) waitFor(slot);
}

void CallbackSlots::destroy() {
  std::vector<Slot*> all;
  for (auto* list : {&slots_, &lost_}) {
    for (Slot& slot : *list) all.push_back(&slot);
  }
  forEachDespiteFailures(all, [&](Slot* slot) {
    waitFor(*slot);
    if (slot->isLost) {
      destroyEvents(*slot);
      throw std::runtime_error(
          "a slot has no fence, because recording one failed; it is not freed");
    }
    if (slot->memory) release(static_cast<size_t>(slot - slots_.data()));
  });
}

void CallbackSlots::waitFor(Slot& slot) {
  for (; slot.pending > 0; --slot.pending) {
    const Fence& fence = slot.fences[slot.pending - 1];
    if (const int code = backend_.callbacks.wait(backend_.user, fence.event); code != 0) {
      throw std::runtime_error("wait returned " + std::to_string(code));
    }
    // A fence whose declaration was refused is in no stream that the checker knows.
    if (!fence.recording.stream) continue;
    declare([&](const CallRef& call) { TrackedStream::waitedOnHost(fence.recording, call); });
  }
}

bool CallbackSlots::allocate(size_t index, uint64_t bytes) {
  void* memory = backend_.callbacks.allocate(backend_.user, bytes);
  if (!memory) return false;
  bool isDeclaredHere = false;
  try {
    declare([&](const CallRef&) {
      Context& context = *backend_.context;
      isDeclaredHere = !context.hasLiveBuffer(memory);
      if (isDeclaredHere) context.declareBuffer(memory, bytes, HOSTFENCE_MEMORY_HOST, "ring slot");
      context.reporter().countRingBytes(static_cast<int64_t>(bytes));
    });
  } catch (...) {
    backend_.callbacks.deallocate(backend_.user, memory);
    throw;
  }
  slots_[index] = {memory, bytes, isDeclaredHere, false, {}, 0};
  return true;
}

void CallbackSlots::release(size_t index) {
  const Slot slot = std::exchange(slots_[index], {});
  declare([&](const CallRef& call) {
    backend_.context->reporter().countRingBytes(-static_cast<int64_t>(slot.size));
    if (slot.isDeclaredHere) backend_.context->free(slot.memory, call);
  });
  destroyEvents(slot);
  backend_.callbacks.deallocate(backend_.user, slot.memory);
}

void CallbackSlots::destroyEvents(const Slot& slot) const {
  for (const Fence& fence : slot.fences)
    backend_.callbacks.destroy_event(backend_.user, fence.event);
}

}  // namespace hostfence::capi
