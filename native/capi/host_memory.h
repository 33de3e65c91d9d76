#pragma once

#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <set>

#include "core/mapping.h"

namespace hostfence::capi {

// What hostfence_host_alloc has given out. Thread-safe.
class HostMemory {
 public:
  // Never destroyed, because the program's destructors still make calls.
  static HostMemory& get();

  std::shared_ptr<Mapping> allocate(uint64_t size, bool trappable);
  // Throws std::invalid_argument unless `base` is a live allocation.
  void require(const void* base) const;
  void free(const void* base);
  void* deviceAddress(const void* address) const;

  // While the result lives, freed memory stays mapped. A kernel's pointers are unknown, and an
  // early free must race, not crash.
  std::shared_ptr<void> holdFreed();

 private:
  mutable std::mutex mutex_;
  std::map<uintptr_t, std::shared_ptr<Mapping>> live_;
  uint64_t lastHold_ = 0;
  std::set<uint64_t> holds_;
  // Each with the last hold that was taken before its free.
  std::deque<std::pair<uint64_t, std::shared_ptr<Mapping>>> freed_;
};

}  // namespace hostfence::capi
