#pragma once

#include <map>
#include <memory>
#include <stdexcept>
#include <vector>

#include "base/address_map.h"
#include "platform/fork.h"
#include "platform/mapping.h"

namespace hostfence::capi {

// The memory that hostfence_host_alloc has given out. An early free must race and not crash, so
// queued work keeps the memory that it may use mapped, and no other. Thread-safe.
class HostMemory {
 public:
  // Never destroyed, because the program's destructors still make calls.
  static HostMemory& get() {
    static auto* const memory = new HostMemory;
    return *memory;
  }

  std::shared_ptr<Mapping> allocate(uint64_t size, bool trappable) {
    auto mapping = std::make_shared<Mapping>(size, trappable);
    const std::lock_guard lock(mutex_);
    for (const uintptr_t base : mapping->bases()) live_.add({base, size, {mapping, lastHold_}});
    return mapping;
  }
  // Throws std::invalid_argument unless `base` is a live allocation.
  void require(const void* base) const {
    const std::lock_guard lock(mutex_);
    startingAt(base);
  }
  void free(const void* base) {
    const std::lock_guard lock(mutex_);
    Block block = startingAt(base);
    for (const uintptr_t each : block.mapping->bases())
      live_.remove({each, block.mapping->size(), block});
    park(std::move(block), holds_.end());
  }

  // The device's address for a byte, given either of its addresses. The result keeps that one
  // allocation mapped. An address outside all allocations is returned as it is.
  std::shared_ptr<void> locate(const void* address) const {
    const std::lock_guard lock(mutex_);
    if (const auto* found = live_.holding(addressOf(address), 1)) {
      const std::shared_ptr<Mapping>& mapping = found->owner.mapping;
      return {mapping, mapping->device() + (addressOf(address) - found->base)};
    }
    return {std::shared_ptr<void>(), const_cast<void*>(address)};
  }
  // For a kernel, whose pointers are unknown. While the result lives, every allocation that is live
  // now stays mapped.
  std::shared_ptr<void> holdAll() {
    std::unique_lock lock(mutex_);
    const auto hold = holds_.try_emplace(++lastHold_).first;
    lock.unlock();
    return {nullptr, [this, hold](void*) {
              const std::lock_guard releasing(mutex_);
              for (Block& block : hold->second) park(std::move(block), hold);
              holds_.erase(hold);
            }};
  }

 private:
  struct Block {
    std::shared_ptr<Mapping> mapping;
    uint64_t holdsBefore;  // The holds up to this number are older, and cannot use the block.

    bool operator==(const Block&) const = default;
  };
  using Holds = std::map<uint64_t, std::vector<Block>>;

  const Block& startingAt(const void* base) const {
    const auto* found = live_.holding(addressOf(base));
    if (!found || found->owner.mapping->host() != base)
      throw std::invalid_argument(
          "the memory is not from hostfence_host_alloc, or is freed already");
    return found->owner;
  }
  // Leaves a freed block with the last hold before `end`, if that hold may use it.
  void park(Block block, Holds::iterator end) {
    if (end == holds_.begin()) return;
    auto& [number, parked] = *--end;
    if (number > block.holdsBefore) parked.push_back(std::move(block));
  }

  mutable Mutex mutex_;
  AddressMap<Block> live_;  // A block is there under each of its addresses.
  uint64_t lastHold_ = 0;
  Holds holds_;
};

}  // namespace hostfence::capi
