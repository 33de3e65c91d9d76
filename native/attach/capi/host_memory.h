#pragma once

#include <map>
#include <memory>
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
  static HostMemory& get();

  std::shared_ptr<Mapping> allocate(uint64_t size, bool trappable);
  // Throws std::invalid_argument unless `base` is a live allocation.
  void require(const void* base) const;
  void free(const void* base);

  // The device's address for a byte, given either of its addresses. The result keeps that one
  // allocation mapped. An address outside all allocations is returned as it is.
  std::shared_ptr<void> locate(const void* address) const;
  // For a kernel, whose pointers are unknown. While the result lives, every allocation that is live
  // now stays mapped.
  std::shared_ptr<void> holdAll();

 private:
  struct Block {
    std::shared_ptr<Mapping> mapping;
    uint64_t holdsBefore;  // The holds up to this number are older, and cannot use the block.

    bool operator==(const Block&) const = default;
  };
  using Holds = std::map<uint64_t, std::vector<Block>>;

  const Block& startingAt(const void* base) const;
  // Leaves a freed block with the last hold before `end`, if that hold may use it.
  void park(Block block, Holds::iterator end);

  mutable Mutex mutex_;
  AddressMap<Block> live_;  // A block is there under each of its addresses.
  uint64_t lastHold_ = 0;
  Holds holds_;
};

}  // namespace hostfence::capi
