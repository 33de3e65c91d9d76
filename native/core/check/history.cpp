#include "core/check/history.h"

#include <algorithm>
#include <limits>
#include <tuple>
#include <utility>

namespace hostfence {
namespace {

// The rooms count records, of about 300 bytes each. The first holds a few graphs of a large model.
constexpr size_t kLogRoom = 32768;
constexpr size_t kLogRoomALane = 4;

}  // namespace

void History::add(StreamId stream, Tick tick, const Access& access, const CallRef& call,
                  uint64_t line) {
  Lane& lane = laneFor(stream, tick, access.buffer, access.mode, Outline::of(access.footprint));
  const size_t roomBefore = lane.logRoom();
  Record& record = lane.append(access.footprint);
  record.access = access;
  if (record.call != call) record.call = call;
  record.line = line;
  record.tick = tick;
  record.sequence = ++sequence_;

  if (lane.logRoom() == roomBefore || ++logRoom_ <= kLogRoom + kLogRoomALane * lanes_) return;
  for (auto& [id, queue] : queues_) {
    for (auto& [oldest, owned] : queue) owned.lane.foldAndFreeLog();
  }
  spares_.clear();
  logRoom_ = 0;
}

void History::add(StreamId stream, Tick tick, const BatchRef& batch, const CallRef& call,
                  uint64_t line, const std::function<bool(BufferId)>& isLive) {
  for (const AccessBatch::Group& group : batch->groups()) {
    if (!isLive(group.buffer)) continue;
    if (group.members.size() > Lane::kLongestScan) {
      laneFor(stream, tick, group.buffer, group.mode, group.outline)
          .append({batch, &group, call, line, tick, sequence_ + 1});
      sequence_ += batch->accesses().size();
    } else {
      // A search can go through so few without allocating, which a signal handler may depend on.
      for (const size_t member : group.members)
        add(stream, tick, batch->accesses()[member], call, line);
    }
  }
}

inline History::Places::iterator History::find(Places& places, StreamId stream) {
  // Most buffers have one stream's work.
  if (places.empty() || places.front().stream >= stream) return places.begin();
  return std::partition_point(places.begin(), places.end(),
                              [&](const Place& place) { return place.stream < stream; });
}

Lane& History::laneFor(StreamId stream, Tick tick, BufferId buffer, Mode mode,
                       const Outline& outline) {
  Places& places = buffers_[buffer].of(mode);
  const auto place = find(places, stream);
  if (place != places.end() && place->stream == stream) {
    place->newest = tick;
    place->outline.enclose(outline);
    return place->lane->second.lane;
  }

  Queue& queue = queues_[stream];
  Queue::iterator added;
  if (spares_.empty()) {
    added =
        queue.emplace_hint(queue.end(), std::piecewise_construct, std::tuple(tick), std::tuple());
  } else {
    spares_.back().key() = tick;
    added = queue.insert(queue.end(), std::move(spares_.back()));
    spares_.pop_back();
  }
  Owned& owned = added->second;
  owned.buffer = buffer;
  owned.places = &places;
  places.emplace(place, Place{stream, tick, outline, added});
  ++lanes_;
  return owned.lane;
}

void History::keepSpare(Queue::node_type node) {
  spares_.push_back(std::move(node));
  --lanes_;
}

void History::retire(StreamId stream, Tick tick) {
  Queue* found = queues_.find(stream);
  if (!found) return;
  Queue& queue = *found;
  while (!queue.empty() && queue.begin()->first <= tick) {
    Queue::node_type node = queue.extract(queue.begin());
    Owned& owned = node.mapped();
    Places& places = *owned.places;
    const auto place = find(places, stream);
    node.key() = owned.lane.retire(tick);
    if (node.key() != 0) {
      place->lane = queue.insert(std::move(node));
    } else {
      places.erase(place);
      keepSpare(std::move(node));
    }
  }
}

void History::dropBuffer(BufferId buffer) {
  Lanes* lanes = buffers_.find(buffer);
  if (!lanes) return;
  for (const Mode mode : {Mode::Read, Mode::Write}) {
    for (const Place& place : lanes->of(mode)) {
      place.lane->second.lane.retire(std::numeric_limits<Tick>::max());
      keepSpare(queues_.at(place.stream).extract(place.lane));
    }
  }
  buffers_.erase(buffer);
}

std::vector<History::Conflict> History::conflicts(const Access& access, StreamId on,
                                                  const Clock& ordered, ConflictHook onConflict) {
  std::vector<Conflict> result;
  const Lanes* lanes = buffers_.find(access.buffer);
  if (!lanes) return result;
  const auto search = [&](const Places& places) {
    Probe probe(access.footprint);
    Clock::Reader waitedFor(ordered);
    for (const Place& place : places) {
      if (place.stream == on || !probe.mayMeet(place.outline)) continue;
      const Tick after = waitedFor.at(place.stream);
      if (place.newest <= after) continue;
      const Overlap overlap = place.lane->second.lane.latestOverlap(probe, after, effort_);
      if (!overlap.record) continue;
      if (result.empty()) onConflict();
      result.push_back({place.stream, overlap});
    }
  };
  const auto hasOthers = [&](const Places& places) {
    return !places.empty() && (places.front().stream != on || places.back().stream != on);
  };
  if (hasOthers(lanes->writes)) search(lanes->writes);
  if (access.mode != Mode::Read && hasOthers(lanes->reads)) search(lanes->reads);
  if (result.size() < 2) return result;
  // Not by stream: a trace numbers those by their first use, and must give the same report.
  std::sort(result.begin(), result.end(), [](const Conflict& a, const Conflict& b) {
    return std::pair(a.overlap.record->access.mode, a.overlap.record->sequence) <
           std::pair(b.overlap.record->access.mode, b.overlap.record->sequence);
  });
  return result;
}

bool History::mayConflict(const AccessBatch::Group& group, StreamId on,
                          const Clock& ordered) const {
  const Lanes* lanes = buffers_.find(group.buffer);
  if (!lanes) return false;
  const auto mayRace = [&](const Place& place) {
    return place.stream != on && place.outline.span.overlaps(group.outline.span) &&
           place.newest > ordered.at(place.stream);
  };
  return std::ranges::any_of(lanes->writes, mayRace) ||
         (group.mode != Mode::Read && std::ranges::any_of(lanes->reads, mayRace));
}

void History::forEachRecord(BufferId buffer,
                            const std::function<void(StreamId, const Record&)>& visit) {
  Lanes* lanes = buffers_.find(buffer);
  if (!lanes) return;
  for (const Mode mode : {Mode::Read, Mode::Write}) {
    for (const Place& place : lanes->of(mode))
      place.lane->second.lane.forEach([&](const Record& record) { visit(place.stream, record); });
  }
}

size_t History::size() {
  size_t ranges = 0;
  for (auto& [stream, queue] : queues_) {
    for (auto& [oldest, owned] : queue) ranges += owned.lane.fold();
  }
  return ranges;
}

}  // namespace hostfence
