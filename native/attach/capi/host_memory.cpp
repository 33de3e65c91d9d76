#include "attach/capi/host_memory.h"

#include <stdexcept>

namespace hostfence::capi {
namespace {

uintptr_t keyOf(const void* address) { return reinterpret_cast<uintptr_t>(address); }

}  // namespace

HostMemory& HostMemory::get() {
  static auto* const memory = new HostMemory;
  return *memory;
}

std::shared_ptr<Mapping> HostMemory::allocate(uint64_t size, bool trappable) {
  auto mapping = std::make_shared<Mapping>(size, trappable);
  const std::lock_guard lock(mutex_);
  live_[keyOf(mapping->host())] = live_[keyOf(mapping->device())] = {mapping, lastHold_};
  return mapping;
}

const HostMemory::Block& HostMemory::startingAt(const void* base) const {
  const auto found = live_.find(keyOf(base));
  if (found == live_.end() || found->second.mapping->host() != base)
    throw std::invalid_argument("the memory is not from hostfence_host_alloc, or is freed already");
  return found->second;
}

void HostMemory::require(const void* base) const {
  const std::lock_guard lock(mutex_);
  startingAt(base);
}

void HostMemory::free(const void* base) {
  const std::lock_guard lock(mutex_);
  Block block = startingAt(base);
  live_.erase(keyOf(block.mapping->host()));
  live_.erase(keyOf(block.mapping->device()));
  park(std::move(block), holds_.end());
}

std::shared_ptr<void> HostMemory::locate(const void* address) const {
  const std::lock_guard lock(mutex_);
  if (auto next = live_.upper_bound(keyOf(address)); next != live_.begin()) {
    const auto& [base, block] = *--next;
    const uint64_t offset = keyOf(address) - base;
    if (offset < block.mapping->size()) return {block.mapping, block.mapping->device() + offset};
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
