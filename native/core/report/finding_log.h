#pragma once

#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "core/check/finding.h"

namespace hostfence {

// Findings in order of first occurrence. One bug hit many times is one entry with a count.
class FindingLog {
 public:
  explicit FindingLog(std::vector<Suppression> suppressions)
      : suppressions_(std::move(suppressions)) {}

  // Returns the entry's position, or nothing if the finding only counts as a suppression's hit.
  std::optional<size_t> add(Finding finding);
  bool isSuppressed(const Finding& finding) const { return ruleFor(finding).has_value(); }

  const std::vector<Finding>& findings() const { return findings_; }
  // Leaves out the built-in rules that have had no hit.
  std::vector<Suppression> suppressions() const;

 private:
  // Ranges are left out: a loop over chunks hits the same bug at many offsets.
  // Frames count as a report shows them, which is all that a trace has of them.
  using SideKey = std::tuple<std::string, std::string, std::vector<std::string>>;
  using Key = std::tuple<Kind, std::string, SideKey, SideKey>;

  std::optional<size_t> ruleFor(const Finding& finding) const;

  std::vector<Suppression> suppressions_;
  std::vector<Finding> findings_;
  std::map<Key, size_t> positions_;
};

}  // namespace hostfence
