#include "core/lane.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace hostfence {
namespace {

// Going through this many records costs about as much as indexing one.
constexpr size_t kLongestScan = 8;

}  // namespace

bool Lane::Key::operator<(const Key& other) const {
  if (width != other.width) return width < other.width;
  if (begin != other.begin) return begin < other.begin;
  return other.footprint && (!footprint || *footprint < *other.footprint);
}

Lane::Key Lane::keyOf(const Footprint& footprint) {
  const Range span = footprint.span();
  return {static_cast<int>(std::bit_width(span.size())), span.begin, &footprint};
}

Lane::Record& Lane::append(const Footprint& footprint) {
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
  for (; !indexed_.empty(); indexed_.pop_front()) {
    if (indexed_.front().record.tick > tick) return indexed_.front().record.tick;
    index_.erase(indexed_.front().entry);
  }
  if (first_ == end_ || log_[end_ - 1].tick <= tick) return first_ = end_ = 0;
  while (log_[first_].tick <= tick) ++first_;
  return log_[first_].tick;
}

size_t Lane::fold() {
  for (const Record& record : logged()) {
    const Key key = keyOf(record.access.footprint);
    const auto next = index_.lower_bound(key);
    if (next != index_.end() && !(key < next->first)) {
      next->second->record = record;
      indexed_.splice(indexed_.end(), indexed_, next->second);
    } else {
      const auto added = indexed_.insert(indexed_.end(), {record, {}});
      added->entry = index_.emplace_hint(next, keyOf(added->record.access.footprint), added);
    }
  }
  first_ = end_ = 0;
  return index_.size();
}

void Lane::foldAndFreeLog() {
  fold();
  log_ = std::vector<Record>();
}

Lane::Overlap Lane::latestOverlap(const Footprint& footprint, Tick after) {
  for (size_t i = end_; i > first_; --i) {
    const Record& record = log_[i - 1];
    if (record.tick <= after) return {};
    if (end_ - i == kLongestScan) {
      fold();
      break;
    }
    const Range bytes = record.access.footprint.overlap(footprint);
    if (!bytes.empty()) return {&record, bytes};
  }
  if (indexed_.empty() || indexed_.back().record.tick <= after) return {};
  return searchIndex(footprint, after);
}

Lane::Overlap Lane::searchIndex(const Footprint& footprint, Tick after) const {
  const Range span = footprint.span();
  const int widest = index_.rbegin()->first.width;
  Overlap latest;
  for (auto entry = index_.begin();;) {
    const int width = entry->first.width;
    const uint64_t reach = ~uint64_t{0} >> (64 - width);
    const uint64_t from = span.begin > reach ? span.begin - reach : 0;
    for (entry = index_.lower_bound({width, from, nullptr});
         entry != index_.end() && entry->first.width == width && entry->first.begin < span.end;
         ++entry) {
      const Record& record = entry->second->record;
      if (record.tick <= after) continue;
      if (latest.record && record.sequence < latest.record->sequence) continue;
      const Range bytes = record.access.footprint.overlap(footprint);
      if (!bytes.empty()) latest = {&record, bytes};
    }
    if (width == widest) return latest;
    entry = index_.lower_bound({width + 1, 0, nullptr});
  }
}

void Lane::appendPieces(std::vector<Range>& pieces) {
  if (logged().size() > kLongestScan) fold();
  for (const Indexed& indexed : indexed_) indexed.record.access.footprint.appendPieces(pieces);
  for (const Record& record : logged()) record.access.footprint.appendPieces(pieces);
}

}  // namespace hostfence
