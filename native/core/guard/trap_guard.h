#pragma once

#include <memory>

#include "base/range_set.h"
#include "platform/mapping.h"

namespace hostfence {

// Protects one mapping's host pages, and opens them all at its end.
class TrapGuard {
 public:
  // Disjoint sets of whole pages.
  struct Pages {
    RangeSet readOnly;
    RangeSet noAccess;

    bool operator==(const Pages&) const = default;
  };

  // The mapping may go first: a freed buffer is guarded only while a raw view keeps it mapped.
  explicit TrapGuard(const std::shared_ptr<Mapping>& mapping) : mapping_(mapping) {}
  ~TrapGuard();
  TrapGuard(const TrapGuard&) = delete;
  TrapGuard& operator=(const TrapGuard&) = delete;

  // Changes only the runs that differ. Returns false if the system has refused one.
  bool change(const Pages& before, const Pages& after);

 private:
  std::weak_ptr<Mapping> mapping_;
};

}  // namespace hostfence
