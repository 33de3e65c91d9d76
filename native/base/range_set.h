#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <vector>

namespace hostfence {

// The bytes [begin, end) of one buffer.
struct Range {
  uint64_t begin = 0;
  uint64_t end = 0;

  uint64_t size() const { return end - begin; }
  bool empty() const { return begin >= end; }
  bool overlaps(Range other) const { return begin < other.end && other.begin < end; }
  // The smallest range that encloses both, which must not be empty.
  Range hull(Range other) const { return {std::min(begin, other.begin), std::max(end, other.end)}; }
  // The common bytes. If there are none, only `empty` may be asked of the result.
  Range within(Range other) const {
    return {std::max(begin, other.begin), std::min(end, other.end)};
  }
  bool operator==(const Range&) const = default;
};

// A set of bytes. Its ranges are sorted and non-empty, and no two touch.
class RangeSet {
 public:
  RangeSet() = default;
  explicit RangeSet(Range range);
  explicit RangeSet(std::vector<Range> ranges);

  const Range* begin() const { return many_.empty() ? few_.data() : many_.data(); }
  const Range* end() const { return begin() + size(); }
  bool empty() const { return size() == 0; }
  bool contains(uint64_t offset) const;
  uint64_t bytes() const;
  // The smallest range that encloses the set.
  Range span() const;
  // Every whole unit that the set touches. The unit is a power of two.
  RangeSet roundedOut(uint64_t unit) const;
  // No range of the set may begin after `range` does.
  void append(Range range);

  RangeSet operator|(const RangeSet& other) const;
  RangeSet operator&(const RangeSet& other) const;
  RangeSet operator-(const RangeSet& other) const;
  bool operator==(const RangeSet& other) const { return std::ranges::equal(*this, other); }

 private:
  size_t size() const { return many_.empty() ? fewCount_ : many_.size(); }
  void push(Range range);

  // A guard makes dozens of sets for each submit, and nearly all are small. Those allocate nothing.
  std::array<Range, 3> few_;
  size_t fewCount_ = 0;
  std::vector<Range> many_;  // Once it has any range, it has them all.
};

inline uint64_t roundUp(uint64_t value, uint64_t unit) { return (value + unit - 1) / unit * unit; }

}  // namespace hostfence
