#include "core/ring.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace hostfence {

std::optional<size_t> Ring::acquire(uint64_t bytes, uint64_t cap) {
  if (bytes > cap) return std::nullopt;
  // Staying put while nothing is pending keeps addresses fixed, and cached device graphs valid.
  const size_t first = slots_.isPending(current_) ? current_ + 1 : current_;
  for (size_t step = 0; step < sizes_.size(); ++step) {
    const size_t slot = (first + step) % sizes_.size();
    if (fit(slot, bytes, cap)) {
      settle(slot);
      return current_ = slot;
    }
  }
  // Smaller slots may be holding the memory that one large slot needs.
  clear();
  return fit(current_, bytes, cap) ? std::optional(current_) : std::nullopt;
}

void Ring::clear() {
  for (size_t slot = 0; slot < sizes_.size(); ++slot) release(slot);
}

void Ring::releaseIdle() {
  for (size_t slot = 0; slot < sizes_.size(); ++slot) {
    if (sizes_[slot] > 0 && !slots_.isPending(slot)) release(slot);
  }
}

void Ring::clearSpares() {
  for (size_t slot = 0; slot < sizes_.size(); ++slot) {
    if (slot != current_) release(slot);
  }
}

bool Ring::fit(size_t slot, uint64_t bytes, uint64_t cap) {
  if (sizes_[slot] >= bytes) return true;
  const uint64_t room = cap - std::min(cap, total_ - sizes_[slot]);
  if (bytes > room) return false;
  // A mask grows with the context. Rounding up spares most reallocations, but it must not take
  // the other slots' share of the cap.
  const uint64_t generous = std::min({std::bit_ceil(bytes), cap / sizes_.size(), room});
  uint64_t size = std::max(bytes, generous);
  release(slot);
  while (!slots_.allocate(slot, size)) {
    if (std::exchange(size, bytes) == bytes) return false;
  }
  sizes_[slot] = size;
  total_ += size;
  return true;
}

void Ring::settle(size_t slot) {
  if (slots_.isPending(slot)) slots_.wait(slot);
}

void Ring::release(size_t slot) {
  if (sizes_[slot] == 0) return;
  settle(slot);
  slots_.release(slot);
  abandon(slot);
}

}  // namespace hostfence
