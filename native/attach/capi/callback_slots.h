#pragma once

#include <algorithm>
#include <exception>
#include <memory>
#include <vector>

#include "attach/capi/context.h"
#include "core/ring.h"

namespace hostfence::capi {

// A program's memory and events, and the checker to tell of them.
struct RingBackend {
  std::shared_ptr<Context> context;  // With checking off there is no context.
  hostfence_ring_callbacks callbacks;
  void* user;
  const char* call = "";  // The exported function that is under way, for reports.
};

// The slots that one staging buffer, such as a step's tokens, rotates through. One of them is out
// at a time. Not thread-safe.
class CallbackSlots final : private Ring::Slots {
 public:
  CallbackSlots(const RingBackend& backend, size_t depth)
      : backend_(backend), slots_(depth), ring_(*this, depth) {}

  // Returns null if there is no memory. A slot may be `spare` bytes larger than the largest size
  // asked for.
  void* acquire(uint64_t bytes, uint64_t spare);
  // The slot that is out, or null.
  void* held() const { return isHeld_ ? slots_[ring_.current()].memory : nullptr; }
  // Fences the slot that is out. With `releases`, the slot is no longer out, even after a failure.
  void fence(void* stream, bool releases);
  // How much it has beyond the largest size asked for.
  uint64_t spareBytes() const { return ring_.bytes() - std::min(ring_.bytes(), largest_); }
  // Waits for every slot that is not out, and frees it.
  void giveBack();
  void waitForAll();
  // Frees all that it safely can, and then throws if anything is left.
  void destroy();

 private:
  struct Fence {
    void* event = nullptr;
    TrackedEvent recording;
  };

  struct Slot {
    void* memory = nullptr;
    uint64_t size = 0;
    bool isDeclaredHere = false;
    // Work that may use it has no fence, so nothing can ever say that it is done.
    bool isLost = false;
    std::vector<Fence> fences;  // The first `pending` are in use, and the rest are spare.
    size_t pending = 0;
  };

  bool isPending(size_t slot) const override { return slots_[slot].pending > 0; }
  void wait(size_t slot) override { waitFor(slots_[slot]); }
  bool allocate(size_t slot, uint64_t bytes) override;
  void release(size_t slot) override;
  void record(Slot& slot, void* stream);
  void waitFor(Slot& slot);
  void destroyEvents(const Slot& slot) const;

  template <typename Body>
  void declare(Body body) {
    if (backend_.context) backend_.context->run(backend_.call, body);
  }

  const RingBackend& backend_;
  std::vector<Slot> slots_;
  std::vector<Slot> lost_;  // A lost slot's memory is never freed or used again.
  Ring ring_;
  uint64_t largest_ = 0;
  bool isHeld_ = false;
};

// Takes every step even if some throw, and then throws the first failure.
template <typename Items, typename Step>
void forEachDespiteFailures(Items&& items, Step step) {
  std::exception_ptr first;
  for (auto&& item : items) {
    try {
      step(item);
    } catch (...) {
      if (!first) first = std::current_exception();
    }
  }
  if (first) std::rethrow_exception(first);
}

}  // namespace hostfence::capi
