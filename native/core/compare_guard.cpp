#include "core/compare_guard.h"

#include <algorithm>
#include <cstring>
#include <utility>

namespace hostfence {

void CompareGuard::watch(const RangeSet& bytes) {
  if (bytes == watched_) return;
  const std::span<const std::byte> memory = source_ ? source_() : std::span<const std::byte>();
  RangeSet watched = bytes & RangeSet(Range{0, memory.size()});

  std::vector<std::vector<std::byte>> copies;
  auto old = watched_.begin();
  for (const Range range : watched) {
    auto& copy = copies.emplace_back(memory.data() + range.begin, memory.data() + range.end);
    while (old != watched_.end() && old->end <= range.begin) ++old;
    for (auto kept = old; kept != watched_.end() && kept->begin < range.end; ++kept) {
      const Range common{std::max(kept->begin, range.begin), std::min(kept->end, range.end)};
      const auto& keptCopy = copies_[static_cast<size_t>(kept - watched_.begin())];
      std::memcpy(&copy[common.begin - range.begin], &keptCopy[common.begin - kept->begin],
                  common.size());
    }
  }
  watched_ = std::move(watched);
  copies_ = std::move(copies);
}

RangeSet CompareGuard::takeChanges() {
  if (watched_.empty()) return {};
  const std::span<const std::byte> memory = source_();
  std::vector<Range> changes;
  auto nextCopy = copies_.begin();
  for (const Range range : watched_) {
    std::vector<std::byte>& copy = *nextCopy++;
    if (range.end > memory.size()) break;
    const std::byte* now = memory.data() + range.begin;
    if (std::memcmp(now, copy.data(), copy.size()) == 0) continue;

    for (size_t i = 0; i < copy.size(); ++i) {
      if (std::exchange(copy[i], now[i]) == now[i]) continue;
      const uint64_t offset = range.begin + i;
      if (changes.empty() || changes.back().end != offset) changes.push_back({offset, offset});
      ++changes.back().end;
    }
  }
  return RangeSet(std::move(changes));
}

}  // namespace hostfence
