#pragma once

#include <vector>

#include "attach/ggml/tracking/timeline.h"
#include "core/ring.h"

namespace hostfence::ggml {

// Slots in a backend's pinned buffer type, fenced by its events. The ring calls the backend through
// the hooked table, so the checker sees its waits like any others.
class PinnedRing final : private Ring::Slots {
 public:
  struct Slot {
    Buffer* buffer = nullptr;
    uint64_t serial = 0;  // Differs for every buffer that this ring has had.
    Event* fence = nullptr;
    Tick lastUse = 0;
    Tick fenced = 0;  // The last submit that `fence` covers.
  };

  PinnedRing(Attachment& attachment, Backend* backend, const Timeline& timeline);
  // Waits for the slots, so the backend must still be alive.
  ~PinnedRing() override;

  // A slot that no pending work uses, or null. The slots of `sibling` count against the same cap,
  // and are given up if there is no other way.
  Slot* acquire(uint64_t bytes, PinnedRing& sibling);
  // The slot that `acquire` gave last, or null if that has been given up.
  Slot* current();
  bool isPending(const Slot& slot) const { return timeline_.isPending(slot.lastUse); }
  // Call after each submit that uses the slot.
  void noteUse(Slot& slot) const { slot.lastUse = timeline_.submitted(); }
  // Call once between two acquires of the slot, after its last use. Not every backend allows a
  // pending event to be recorded again.
  void fence(Slot& slot) const;

 private:
  bool isPending(size_t slot) const override { return isPending(slots_[slot]); }
  void wait(size_t slot) override;
  bool allocate(size_t slot, uint64_t bytes) override;
  void release(size_t slot) override;

  Attachment& attachment_;
  Backend* backend_;
  Dev* device_;
  const Timeline& timeline_;
  std::vector<Slot> slots_;
  Ring ring_;
  uint64_t lastSerial_ = 0;
};

}  // namespace hostfence::ggml
