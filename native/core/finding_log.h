#pragma once

#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "core/finding.h"

namespace hostfence {

// Findings in order of first occurrence. One bug hit many times is one entry with a count.
class FindingLog {
 public:
  // Returns the entry's position.
  size_t add(Finding finding);
  const std::vector<Finding>& findings() const { return findings_; }

 private:
  // Ranges are left out: a loop over chunks hits the same bug at many offsets.
  using SideKey = std::tuple<std::string, std::string, Stack>;
  using Key = std::tuple<Kind, std::string, SideKey, SideKey>;

  std::vector<Finding> findings_;
  std::map<Key, size_t> positions_;
};

}  // namespace hostfence
