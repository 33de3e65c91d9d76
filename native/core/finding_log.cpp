#include "core/finding_log.h"

#include <utility>

namespace hostfence {

size_t FindingLog::add(Finding finding) {
  const auto keyOf = [](const Side& side) {
    return SideKey{side.on, side.label, side.call->stack};
  };
  Key key{finding.kind, finding.buffer, keyOf(finding.earlier), keyOf(finding.later)};
  const auto [entry, isNew] = positions_.try_emplace(std::move(key), findings_.size());
  if (isNew) {
    findings_.push_back(std::move(finding));
  } else {
    ++findings_[entry->second].count;
  }
  return entry->second;
}

}  // namespace hostfence
