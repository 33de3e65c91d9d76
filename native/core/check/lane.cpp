#include "core/check/lane.h"

#include <algorithm>
#include <utility>

#include "core/check/overlap.h"

namespace hostfence {
namespace {

// Each group keeps its whole batch alive, so a lane that is never waited for may hold only a few.
constexpr size_t kMostGroups = 8;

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

void Lane::append(GroupRecord record) {
  // Whatever is ordered after this submit of the group is ordered after an earlier one too.
  std::erase_if(groups_, [&](const GroupRecord& earlier) { return earlier.group == record.group; });
  if (groups_.size() == kMostGroups) fold();
  groups_.push_back(std::move(record));
}

Tick Lane::retire(Tick tick) {
  for (; !index_.empty(); index_.dropOldest()) {
    if (index_.oldest().tick > tick) return index_.oldest().tick;
  }
  const Tick oldest = retireLog(tick);
  if (groups_.empty()) return oldest;
  std::erase_if(groups_, [&](const GroupRecord& record) { return record.tick <= tick; });
  if (groups_.empty()) return oldest;
  return oldest == 0 ? groups_.front().tick : std::min(oldest, groups_.front().tick);
}

Tick Lane::retireLog(Tick tick) {
  if (first_ == end_ || log_[end_ - 1].tick <= tick) return first_ = end_ = 0;
  while (log_[first_].tick <= tick) ++first_;
  return log_[first_].tick;
}

size_t Lane::fold() {
  for (; !groups_.empty(); groups_.erase(groups_.begin())) {
    const auto& [batch, group, call, line, tick, firstSequence] = groups_.front();
    for (; first_ != end_ && log_[first_].tick < tick; ++first_) index_.add(log_[first_]);
    for (const size_t member : group->members)
      index_.add({batch->accesses()[member], call, line, tick, firstSequence + member});
  }
  for (const Record& record : logged()) index_.add(record);
  first_ = end_ = 0;
  return index_.size();
}

void Lane::foldAndFreeLog() {
  fold();
  log_ = std::vector<Record>();
}

Overlap Lane::latestOverlap(Probe& probe, Tick after, Effort& effort) {
  const auto mayMatter = [&](const GroupRecord& record) {
    return record.tick > after && probe.mayMeet(record.group->outline);
  };
  if (std::ranges::any_of(groups_, mayMatter)) fold();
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
