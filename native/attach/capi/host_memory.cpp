#include "attach/capi/host_memory.h"

#include <stdexcept>

namespace hostfence::capi {

HostMemory& HostMemory::get() {
  static auto* const memory = new HostMemory;
  return *memory;
}

std::shared_ptr<Mapping> HostMemory::allocate(uint64_t size, bool trappable) {
  auto mapping = std::make_shared<Mapping>(size, trappable);
  const std::lock_guard lock(mutex_);
  for (const uintptr_t base : mapping->bases()) live_.add({base, size, {mapping, lastHold_}});
  return mapping;
}

const HostMemory::Block& HostMemory::startingAt(const void* base) const {
  const auto* found = live_.holding(addressOf(base));
  if (!found || found->owner.mapping->host() != base)
    throw std::invalid_argument("the memory is not from hostfence_host_alloc, or is freed already");
  return found->owner;
}

void HostMemory::require(const void* base) const {
  const std::lock_guard lock(mutex_);
  startingAt(base);
}

void HostMemory::free(const void* base) {
  const std::lock_guard lock(mutex_);
  Block block = startingAt(base);
  for (const uintptr_t each : block.mapping->bases())
    live_.remove({each, block.mapping->size(), block});
  park(std::move(block), holds_.end());
}

std::shared_ptr<void> HostMemory::locate(const void* address) const {
  const std::lock_guard lock(mutex_);
  if (const auto* found = live_.holding(addressOf(address), 1)) {
    const std::shared_ptr<Mapping>& mapping = found->owner.mapping;
    return {mapping, mapping->device() + (addressOf(address) - found->base)};
  }
  return {std::shared_ptr<void>(), const_cast<void*>(address)};
}

std::shared_ptr<void> HostMemory::holdAll() {
  std::unique_lock lock(mutex_);
  const auto hold = holds_.try_emplace(++lastHold_).first;
  lock.unlock();
  return {nullptr, [this, hold](void*) {
            const std::lock_guard releasing(mutex_);
            for (Block& block : hold->second) park(std::move(block), hold);
            holds_.erase(hold);
          }};
}

void HostMemory::park(Block block, Holds::iterator end) {
  if (end == holds_.begin()) return;
  auto& [number, parked] = *--end;
  if (number > block.holdsBefore) parked.push_back(std::move(block));
}

}  // namespace hostfence::capi
