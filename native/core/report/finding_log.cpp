#include "core/report/finding_log.h"

#include "core/report/suppressions.h"

namespace hostfence {

std::optional<size_t> FindingLog::add(Finding finding) {
  if (const std::optional<size_t> rule = ruleFor(finding)) {
    ++suppressions_[*rule].hits;
    return std::nullopt;
  }
  // A guard sees only an address. The other side tells which tensor lies there.
  if (finding.raw && !finding.earlier.tensor.empty()) finding.later.label = finding.earlier.label;
  const auto keyOf = [](const Side& side) {
    return SideKey{side.on, side.label, side.call->stack.describe()};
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

std::vector<Suppression> FindingLog::suppressions() const {
  std::vector<Suppression> listed = suppressions_;
  std::erase_if(listed, [](const Suppression& rule) { return rule.isBuiltIn() && rule.hits == 0; });
  return listed;
}

std::optional<size_t> FindingLog::ruleFor(const Finding& finding) const {
  for (size_t rule = 0; rule < suppressions_.size(); ++rule) {
    if (suppresses(suppressions_[rule], finding)) return rule;
  }
  return std::nullopt;
}

}  // namespace hostfence
