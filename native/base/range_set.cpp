#include "base/range_set.h"

#include <algorithm>

namespace hostfence {

RangeSet::RangeSet(Range range) {
  if (!range.empty()) push(range);
}

RangeSet::RangeSet(std::vector<Range> ranges) {
  std::sort(ranges.begin(), ranges.end(), [](Range a, Range b) { return a.begin < b.begin; });
  for (const Range range : ranges) append(range);
}

void RangeSet::push(Range range) {
  if (many_.empty() && fewCount_ < few_.size()) {
    few_[fewCount_++] = range;
    return;
  }
  if (many_.empty()) many_.assign(few_.begin(), few_.end());
  fewCount_ = 0;
  many_.push_back(range);
}

void RangeSet::append(Range range) {
  if (range.empty()) return;
  if (empty() || range.begin > (end() - 1)->end) return push(range);
  Range& last = many_.empty() ? few_[fewCount_ - 1] : many_.back();
  last.end = std::max(last.end, range.end);
}

bool RangeSet::contains(uint64_t offset) const {
  const auto found =
      std::partition_point(begin(), end(), [&](Range range) { return range.end <= offset; });
  return found != end() && found->begin <= offset;
}

uint64_t RangeSet::bytes() const {
  uint64_t total = 0;
  for (const Range range : *this) total += range.size();
  return total;
}

Range RangeSet::span() const { return empty() ? Range{} : Range{begin()->begin, (end() - 1)->end}; }

RangeSet RangeSet::roundedOut(uint64_t unit) const {
  RangeSet rounded;
  for (const Range range : *this)
    rounded.append({range.begin & ~(unit - 1), (range.end + unit - 1) & ~(unit - 1)});
  return rounded;
}

RangeSet RangeSet::operator|(const RangeSet& other) const {
  if (other.empty()) return *this;
  if (empty()) return other;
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
    if (!common.empty()) result.push(common);
    ++(a->end < b->end ? a : b);
  }
  return result;
}

RangeSet RangeSet::operator-(const RangeSet& other) const {
  if (empty() || other.empty()) return *this;
  RangeSet result;
  const Range* removed = other.begin();
  for (Range rest : *this) {
    for (; removed != other.end() && removed->begin < rest.end; ++removed) {
      if (rest.begin < removed->begin) result.push({rest.begin, removed->begin});
      rest.begin = std::max(rest.begin, removed->end);
      if (rest.empty()) break;  // What is removed may reach into the next range too.
    }
    if (!rest.empty()) result.push(rest);
  }
  return result;
}

}  // namespace hostfence
