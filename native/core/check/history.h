#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <vector>

#include "base/id_map.h"
#include "core/check/lane.h"

namespace hostfence {

// A plain function, because calling it must not allocate.
struct ConflictHook {
  void (*function)(void*) = nullptr;
  void* state = nullptr;

  void operator()() const {
    if (function) function(state);
  }
};

// The stream accesses that are still pending, in lanes by buffer, stream and mode. Memory follows
// the distinct pending ranges, not the events: all logs are folded once they pass a budget.
class History {
 public:
  struct Conflict {
    StreamId stream;
    Overlap overlap;
  };

  // Ticks of one stream must not decrease.
  void add(StreamId stream, Tick tick, const Access& access, const CallRef& call, uint64_t line);
  // Adds all of a submit, which must be the stream's only one with this tick. `isLive` is asked of
  // each buffer, and accesses to the others are left out.
  void add(StreamId stream, Tick tick, const BatchRef& batch, const CallRef& call, uint64_t line,
           const std::function<bool(BufferId)>& isLive);
  // Forgets a stream's records up to `tick`.
  void retire(StreamId stream, Tick tick);
  // Calls `visit` with each buffer, perhaps twice, in which that may forget something.
  template <typename Visit>
  void forEachDue(StreamId stream, Tick tick, Visit visit) const {
    const Queue* queue = queues_.find(stream);
    if (!queue) return;
    for (const auto& [oldest, owned] : *queue) {
      if (oldest > tick) return;
      visit(owned.buffer);
    }
  }
  void dropBuffer(BufferId buffer);
  // The stream must have no records left.
  void dropStream(StreamId stream) { queues_.erase(stream); }

  // For each stream but `on` and each mode, the latest record that conflicts with `access` and is
  // not within `ordered`. The latest, because the wait that orders it orders the others too.
  std::vector<Conflict> conflicts(const Access& access, StreamId on, const Clock& ordered,
                                  ConflictHook onConflict);
  // False means that no member of the group has a conflict.
  bool mayConflict(const AccessBatch::Group& group, StreamId on, const Clock& ordered) const;
  // Each stream's reads come oldest first, and so do its writes.
  void forEachRecord(BufferId buffer, const std::function<void(StreamId, const Record&)>& visit);
  // Unlimited, unless the caller sets it.
  Effort& effort() { return effort_; }
  // The number of distinct ranges.
  size_t size();

 private:
  struct Owned;
  // One stream's lanes, by the tick of their oldest record or an earlier one.
  using Queue = std::multimap<Tick, Owned>;

  // A lane, with enough about it that a search can pass over thousands without opening them.
  struct Place {
    StreamId stream;
    Tick newest;
    Outline outline;  // It covers all that the lane has held since it was last empty.
    Queue::iterator lane;
  };

  // One buffer's lanes of one mode, in order of stream.
  using Places = std::vector<Place>;

  struct Lanes {
    Places reads;
    Places writes;

    Places& of(Mode mode) { return mode == Mode::Read ? reads : writes; }
  };

  struct Owned {
    Lane lane;
    BufferId buffer{};
    Places* places = nullptr;  // The lane has an entry in these places.
  };

  // Where the stream's place is, or belongs.
  static Places::iterator find(Places& places, StreamId stream);
  Lane& laneFor(StreamId stream, Tick tick, BufferId buffer, Mode mode, const Outline& outline);
  void keepSpare(Queue::node_type node);

  IdMap<StreamId, Queue> queues_;
  IdMap<BufferId, Lanes> buffers_;
  std::vector<Queue::node_type> spares_;  // Empty lanes, so that steady work allocates nothing.
  size_t lanes_ = 0;                      // This count leaves out the spares.
  size_t logRoom_ = 0;                    // This sum includes the spares.
  uint64_t sequence_ = 0;
  Effort effort_;
};

}  // namespace hostfence
