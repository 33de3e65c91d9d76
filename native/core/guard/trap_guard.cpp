#include "core/guard/trap_guard.h"

#include <algorithm>

namespace hostfence {

TrapGuard::~TrapGuard() {
  if (const auto mapping = mapping_.lock())
    mapping->protect(mapping->pages(), Protection::ReadWrite);
}

bool TrapGuard::change(const Pages& before, const Pages& after) {
  const std::shared_ptr<Mapping> mapping = mapping_.lock();
  if (!mapping) return true;
  const auto set = [&](const RangeSet& pages, Protection protection) {
    return std::all_of(pages.begin(), pages.end(),
                       [&](Range run) { return mapping->protect(run, protection); });
  };
  return set((before.readOnly | before.noAccess) - after.readOnly - after.noAccess,
             Protection::ReadWrite) &&
         set(after.readOnly - before.readOnly, Protection::ReadOnly) &&
         set(after.noAccess - before.noAccess, Protection::NoAccess);
}

}  // namespace hostfence
