#include "base/range_set.h"

#include <algorithm>
#include <limits>

namespace hostfence {

RangeSet::RangeSet(Range range) {
  if (!range.empty()) ranges_.push_back(range);
}

RangeSet::RangeSet(std::vector<Range> ranges) {
  std::sort(ranges.begin(), ranges.end(), [](Range a, Range b) { return a.begin < b.begin; });
  for (const Range range : ranges) append(range);
}

void RangeSet::append(Range range) {
  if (range.empty()) return;
  if (!ranges_.empty() && range.begin <= ranges_.back().end) {
    ranges_.back().end = std::max(ranges_.back().end, range.end);
  } else {
    ranges_.push_back(range);
  }
}

bool RangeSet::contains(uint64_t offset) const {
  const auto found =
      std::partition_point(begin(), end(), [&](Range range) { return range.end <= offset; });
  return found != end() && found->begin <= offset;
}

uint64_t RangeSet::bytes() const {
  uint64_t total = 0;
  for (const Range range : ranges_) total += range.size();
  return total;
}

Range RangeSet::span() const {
  return empty() ? Range{} : Range{ranges_.front().begin, ranges_.back().end};
}

RangeSet RangeSet::roundedOut(uint64_t unit) const {
  RangeSet rounded;
  for (const Range range : ranges_)
    rounded.append({range.begin / unit * unit, roundUp(range.end, unit)});
  return rounded;
}

RangeSet RangeSet::operator|(const RangeSet& other) const {
  RangeSet result;
  for (auto a = begin(), b = other.begin(); a != end() || b != other.end();) {
    const bool takesOwn = b == other.end() || (a != end() && a->begin < b->begin);
    result.append(*(takesOwn ? a : b)++);
  }
  return result;
}

RangeSet RangeSet::operator&(const RangeSet& other) const {
  RangeSet result;
  for (auto a = begin(), b = other.begin(); a != end() && b != other.end();) {
    const Range common{std::max(a->begin, b->begin), std::min(a->end, b->end)};
    if (!common.empty()) result.ranges_.push_back(common);
    ++(a->end < b->end ? a : b);
  }
  return result;
}

RangeSet RangeSet::operator-(const RangeSet& other) const {
  if (empty() || other.empty()) return *this;
  RangeSet gaps;
  uint64_t from = 0;
  for (const Range range : other) {
    if (from < range.begin) gaps.ranges_.push_back({from, range.begin});
    from = range.end;
  }
  gaps.ranges_.push_back({from, std::numeric_limits<uint64_t>::max()});
  return *this & gaps;
}

}  // namespace hostfence
