#pragma once

#include <memory>

#include "core/mapping.h"
#include "core/range_set.h"

namespace hostfence {

// Keeps the protection of one mapping's host pages, and changes only the runs that differ.
class TrapGuard {
 public:
  // The mapping may go first: a freed buffer is guarded only while a raw view keeps it mapped.
  explicit TrapGuard(const std::shared_ptr<Mapping>& mapping) : mapping_(mapping) {}
  ~TrapGuard() { disarm(); }
  TrapGuard(const TrapGuard&) = delete;
  TrapGuard& operator=(const TrapGuard&) = delete;

  // Takes disjoint sets of whole pages, and opens all others. On failure every page is open.
  bool arm(RangeSet readOnly, RangeSet noAccess);
  bool isReadOnly(uint64_t offset) const { return readOnly_.contains(offset); }

 private:
  void disarm();

  std::weak_ptr<Mapping> mapping_;
  RangeSet readOnly_;
  RangeSet noAccess_;
};

}  // namespace hostfence
