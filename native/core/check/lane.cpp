#include "core/check/lane.h"

#include <utility>

#include "core/check/overlap.h"

namespace hostfence {
namespace {

// Going through this many records costs about as much as indexing one.
constexpr size_t kLongestScan = 8;

}  // namespace

Record& Lane::append(const Footprint& footprint) {
  if (first_ != end_ && log_[end_ - 1].access.footprint == footprint) return log_[end_ - 1];
  if (end_ == log_.size()) {
    if (first_ > end_ - first_) {
      const std::span<Record> live = logged();
      std::swap_ranges(live.begin(), live.end(), log_.begin());
      end_ -= std::exchange(first_, 0);
    } else {
      log_.emplace_back();
    }
  }
  return log_[end_++];
}

Tick Lane::retire(Tick tick) {
  for (; !index_.empty(); index_.dropOldest()) {
    if (index_.oldest().tick > tick) return index_.oldest().tick;
  }
  if (first_ == end_ || log_[end_ - 1].tick <= tick) return first_ = end_ = 0;
  while (log_[first_].tick <= tick) ++first_;
  return log_[first_].tick;
}

size_t Lane::fold() {
  for (const Record& record : logged()) index_.add(record);
  first_ = end_ = 0;
  return index_.size();
}

void Lane::foldAndFreeLog() {
  fold();
  log_ = std::vector<Record>();
}

Overlap Lane::latestOverlap(Probe& probe, Tick after, Effort& effort) {
  for (size_t i = end_; i > first_; --i) {
    const Record& record = log_[i - 1];
    if (record.tick <= after) return {};
    if (end_ - i == kLongestScan) {
      fold();
      break;
    }
    effort.spend(1);
    const Range bytes = overlapOf(record.access.footprint, probe.footprint(), effort);
    if (!bytes.empty()) return {&record, bytes};
  }
  return index_.latestOverlap(probe, after, effort);
}

}  // namespace hostfence
