#include "core/history.h"

#include <algorithm>
#include <bit>

namespace hostfence {

History::Key History::keyOf(const Footprint& footprint) {
  return {static_cast<int>(std::bit_width(footprint.span().size())), footprint};
}

void History::add(StreamId stream, Tick tick, const Access& access, const CallRef& call,
                  uint64_t line) {
  Queue& queue = queues_[stream];
  Index& index = buffers_[access.buffer][{stream, access.mode}];
  const auto [entry, isNew] = index.try_emplace(keyOf(access.footprint));
  if (isNew) {
    entry->second = queue.emplace(queue.end());
  } else {
    queue.splice(queue.end(), queue, entry->second);
  }
  *entry->second = {access, call, line, stream, tick, ++sequence_};
}

void History::retire(StreamId stream, Tick tick, std::vector<BufferId>& touched) {
  const auto found = queues_.find(stream);
  if (found == queues_.end()) return;
  Queue& queue = found->second;
  for (; !queue.empty() && queue.front().tick <= tick; queue.pop_front()) {
    const Access& access = queue.front().access;
    Lanes& lanes = buffers_.at(access.buffer);
    const auto lane = lanes.find({stream, access.mode});
    lane->second.erase(keyOf(access.footprint));
    if (lane->second.empty()) lanes.erase(lane);
    if (touched.empty() || touched.back() != access.buffer) touched.push_back(access.buffer);
  }
  if (queue.empty()) queues_.erase(found);
}

void History::dropBuffer(BufferId buffer) {
  const auto found = buffers_.find(buffer);
  if (found == buffers_.end()) return;
  for (const auto& [lane, index] : found->second) {
    Queue& queue = queues_.at(lane.first);
    for (const auto& [key, record] : index) queue.erase(record);
    if (queue.empty()) queues_.erase(lane.first);
  }
  buffers_.erase(found);
}

History::Conflict History::latestOverlap(const Index& index, const Footprint& footprint,
                                         Tick after) {
  const Range span = footprint.span();
  Conflict latest{nullptr, {}};
  for (auto next = index.begin(); next != index.end();) {
    const int width = next->first.first;
    const uint64_t reach = ~uint64_t{0} >> (64 - width);
    const uint64_t from = span.begin > reach ? span.begin - reach : 0;
    next = index.lower_bound({width + 1, Footprint()});

    for (auto entry = index.lower_bound({width, Footprint(from, 0)});
         entry != next && entry->first.second.span().begin < span.end; ++entry) {
      const Record& record = *entry->second;
      if (record.tick <= after) continue;
      if (latest.record && record.sequence < latest.record->sequence) continue;
      const Range overlap = record.access.footprint.overlap(footprint);
      if (!overlap.empty()) latest = {&record, overlap};
    }
  }
  return latest;
}

std::vector<History::Conflict> History::conflicts(
    const Access& access, const std::function<Tick(StreamId)>& orderedThrough) const {
  std::vector<Conflict> result;
  const auto found = buffers_.find(access.buffer);
  if (found == buffers_.end()) return result;
  for (const auto& [lane, index] : found->second) {
    const auto [stream, mode] = lane;
    if (mode == Mode::Read && access.mode == Mode::Read) continue;
    const Tick ordered = orderedThrough(stream);
    if (queues_.at(stream).back().tick <= ordered) continue;
    const Conflict conflict = latestOverlap(index, access.footprint, ordered);
    if (conflict.record) result.push_back(conflict);
  }
  // Not by stream: a trace numbers those by their first use, and must give the same report.
  std::sort(result.begin(), result.end(), [](const Conflict& a, const Conflict& b) {
    return std::pair(a.record->access.mode, a.record->sequence) <
           std::pair(b.record->access.mode, b.record->sequence);
  });
  return result;
}

RangeSet History::pendingBytes(BufferId buffer, Mode mode) const {
  const auto found = buffers_.find(buffer);
  if (found == buffers_.end()) return {};
  std::vector<Range> pieces;
  for (const auto& [lane, index] : found->second) {
    if (lane.second != mode) continue;
    for (const auto& [key, record] : index) key.second.appendPieces(pieces);
  }
  return RangeSet(std::move(pieces));
}

size_t History::size() const {
  size_t records = 0;
  for (const auto& [stream, queue] : queues_) records += queue.size();
  return records;
}

}  // namespace hostfence
