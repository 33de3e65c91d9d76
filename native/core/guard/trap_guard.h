#pragma once

#include <algorithm>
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

    bool empty() const { return readOnly.empty() && noAccess.empty(); }
  };

  // The mapping may go first: a freed buffer is guarded only while a raw view keeps it mapped.
  explicit TrapGuard(const std::shared_ptr<Mapping>& mapping) : mapping_(mapping) {}
  ~TrapGuard() {
    if (const auto mapping = mapping_.lock())
      mapping->protect(mapping->pages(), Protection::ReadWrite);
  }
  TrapGuard(const TrapGuard&) = delete;
  TrapGuard& operator=(const TrapGuard&) = delete;

  // Changes only the runs that differ. Returns false if the system has refused one.
  bool change(const Pages& before, const Pages& after) {
    const std::shared_ptr<Mapping> mapping = mapping_.lock();
    if (!mapping) return true;
    const auto set = [&](const RangeSet& pages, Protection protection) {
      return std::all_of(pages.begin(), pages.end(),
                         [&](Range run) { return mapping->protect(run, protection); });
    };
    // Most changes either begin or end all of their window's protection.
    if (before.empty())
      return set(after.readOnly, Protection::ReadOnly) && set(after.noAccess, Protection::NoAccess);
    const RangeSet wasProtected = before.readOnly | before.noAccess;
    if (after.empty()) return set(wasProtected, Protection::ReadWrite);
    return set(wasProtected - after.readOnly - after.noAccess, Protection::ReadWrite) &&
           set(after.readOnly - before.readOnly, Protection::ReadOnly) &&
           set(after.noAccess - before.noAccess, Protection::NoAccess);
  }

 private:
  std::weak_ptr<Mapping> mapping_;
};

}  // namespace hostfence
