#include "core/history.h"

#include <algorithm>
#include <limits>
#include <utility>

namespace hostfence {
namespace {

// In records of about 300 bytes. The first holds a few graphs of a large model.
constexpr size_t kLogRoom = 32768;
constexpr size_t kLogRoomALane = 4;

}  // namespace

void History::add(StreamId stream, Tick tick, const Access& access, const CallRef& call,
                  uint64_t line) {
  Lane& lane = laneFor(stream, tick, access);
  const size_t roomBefore = lane.logRoom();
  Lane::Record& record = lane.append(access.footprint);
  record.access = access;
  record.call = call;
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

std::vector<History::Place>::iterator History::find(std::vector<Place>& places, StreamId stream,
                                                    Mode mode) {
  return std::find_if(places.begin(), places.end(), [&](const Place& place) {
    return place.stream == stream && place.mode == mode;
  });
}

Lane& History::laneFor(StreamId stream, Tick tick, const Access& access) {
  std::vector<Place>& places = buffers_[access.buffer];
  const auto known = find(places, stream, access.mode);
  if (known != places.end()) return known->lane->second.lane;

  Queue& queue = queues_[stream];
  Queue::iterator added;
  if (spares_.empty()) {
    added = queue.emplace_hint(queue.end(), tick, Owned());
  } else {
    spares_.back().key() = tick;
    added = queue.insert(queue.end(), std::move(spares_.back()));
    spares_.pop_back();
  }
  Owned& owned = added->second;
  owned.buffer = access.buffer;
  owned.mode = access.mode;
  owned.places = &places;
  places.push_back({stream, access.mode, added});
  ++lanes_;
  return owned.lane;
}

void History::keepSpare(Queue::node_type node) {
  spares_.push_back(std::move(node));
  --lanes_;
}

void History::retire(StreamId stream, Tick tick, std::vector<BufferId>& touched) {
  Queue* found = queues_.find(stream);
  if (!found) return;
  Queue& queue = *found;
  while (!queue.empty() && queue.begin()->first <= tick) {
    Queue::node_type node = queue.extract(queue.begin());
    Owned& owned = node.mapped();
    touched.push_back(owned.buffer);
    std::vector<Place>& places = *owned.places;
    const auto place = find(places, stream, owned.mode);
    node.key() = owned.lane.retire(tick);
    if (node.key() != 0) {
      place->lane = queue.insert(std::move(node));
    } else {
      *place = places.back();
      places.pop_back();
      keepSpare(std::move(node));
    }
  }
}

void History::dropBuffer(BufferId buffer) {
  const std::vector<Place>* places = buffers_.find(buffer);
  if (!places) return;
  for (const Place& place : *places) {
    place.lane->second.lane.retire(std::numeric_limits<Tick>::max());
    keepSpare(queues_.at(place.stream).extract(place.lane));
  }
  buffers_.erase(buffer);
}

std::vector<History::Conflict> History::conflicts(const Access& access, StreamId on,
                                                  const Clock& ordered, ConflictHook onConflict) {
  std::vector<Conflict> result;
  const std::vector<Place>* places = buffers_.find(access.buffer);
  if (!places) return result;
  for (const auto& [stream, mode, owned] : *places) {
    if (stream == on || (mode == Mode::Read && access.mode == Mode::Read)) continue;
    const auto overlap = owned->second.lane.latestOverlap(access.footprint, ordered.at(stream));
    if (!overlap.record) continue;
    if (result.empty()) onConflict();
    result.push_back({stream, overlap});
  }
  if (result.size() < 2) return result;
  // Not by stream: a trace numbers those by their first use, and must give the same report.
  std::sort(result.begin(), result.end(), [](const Conflict& a, const Conflict& b) {
    return std::pair(a.overlap.record->access.mode, a.overlap.record->sequence) <
           std::pair(b.overlap.record->access.mode, b.overlap.record->sequence);
  });
  return result;
}

RangeSet History::pendingBytes(BufferId buffer, Mode mode) {
  const std::vector<Place>* places = buffers_.find(buffer);
  if (!places) return {};
  std::vector<Range> pieces;
  for (const Place& place : *places) {
    if (place.mode == mode) place.lane->second.lane.appendPieces(pieces);
  }
  return RangeSet(std::move(pieces));
}

size_t History::size() {
  size_t ranges = 0;
  for (auto& [stream, queue] : queues_) {
    for (auto& [oldest, owned] : queue) ranges += owned.lane.fold();
  }
  return ranges;
}

}  // namespace hostfence
