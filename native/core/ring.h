#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

namespace hostfence {

// Chooses the slot for each submit's copy of its host operands. It never hands out a slot whose
// fence is pending: when it cannot move on or grow, it waits. Not thread-safe.
class Ring {
 public:
  // The memory and the fences, which belong to the ring's user.
  class Slots {
   public:
    virtual ~Slots() = default;
    // Whether the host has yet to wait for the last work that read the slot. This must come from
    // the order of calls: asking the device would make addresses depend on timing.
    virtual bool isPending(size_t slot) const = 0;
    virtual void wait(size_t slot) = 0;
    virtual bool allocate(size_t slot, uint64_t bytes) = 0;
    virtual void release(size_t slot) = 0;
  };

  Ring(Slots& slots, size_t depth) : slots_(slots), sizes_(depth) {}

  // A slot of at least `bytes` that the host may fill now; the caller then fences it. With none,
  // there is no memory for even one, and the caller must use its operands in place and wait. The
  // slots grow only as far as their total stays within `cap`.
  std::optional<size_t> acquire(uint64_t bytes, uint64_t cap);
  // Forgets a slot's memory without releasing it. The slot is allocated anew when its turn comes.
  void abandon(size_t slot) { total_ -= std::exchange(sizes_[slot], 0); }
  // Waits for every slot and releases it.
  void clear();
  // Does that for every slot but the current one.
  void clearSpares();
  // Releases the slots that need no wait.
  void releaseIdle();

  // The slot that `acquire` gave last.
  size_t current() const { return current_; }
  uint64_t bytes() const { return total_; }

 private:
  bool fit(size_t slot, uint64_t bytes, uint64_t cap);
  void settle(size_t slot);
  void release(size_t slot);

  Slots& slots_;
  std::vector<uint64_t> sizes_;
  uint64_t total_ = 0;
  size_t current_ = 0;
};

}  // namespace hostfence
