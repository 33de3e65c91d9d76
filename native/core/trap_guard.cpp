#include "core/trap_guard.h"

#include <algorithm>
#include <utility>

namespace hostfence {

bool TrapGuard::arm(RangeSet readOnly, RangeSet noAccess) {
  const std::shared_ptr<Mapping> mapping = mapping_.lock();
  if (!mapping) return true;
  const auto set = [&](const RangeSet& pages, Protection protection) {
    return std::all_of(pages.begin(), pages.end(),
                       [&](Range run) { return mapping->protect(run, protection); });
  };
  if (!set((readOnly_ | noAccess_) - readOnly - noAccess, Protection::ReadWrite) ||
      !set(readOnly - readOnly_, Protection::ReadOnly) ||
      !set(noAccess - noAccess_, Protection::NoAccess)) {
    disarm();
    return false;
  }
  readOnly_ = std::move(readOnly);
  noAccess_ = std::move(noAccess);
  return true;
}

void TrapGuard::disarm() {
  if (const auto mapping = mapping_.lock()) {
    mapping->protect(mapping->pages(), Protection::ReadWrite);
  }
  readOnly_ = {};
  noAccess_ = {};
}

}  // namespace hostfence
