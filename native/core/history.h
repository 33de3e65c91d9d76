#pragma once

#include <cstdint>
#include <functional>
#include <list>
#include <map>
#include <unordered_map>
#include <utility>
#include <vector>

#include "core/access.h"
#include "core/call.h"
#include "core/clock.h"

namespace hostfence {

// The stream accesses that are still pending, indexed by buffer and range.
//
// A stream that repeats an access replaces its record: whatever is ordered after the repeat is
// ordered after the original too. So memory follows the distinct pending ranges, not the events.
class History {
 public:
  struct Record {
    Access access;
    CallRef call;
    uint64_t line = 0;
    StreamId stream{};
    Tick tick = 0;
    uint64_t sequence = 0;  // Orders the accesses within one submit as well.
  };

  struct Conflict {
    const Record* record;
    Range overlap;
  };

  // Ticks of one stream must not decrease.
  void add(StreamId stream, Tick tick, const Access& access, const CallRef& call, uint64_t line);
  // Forgets a stream's records up to `tick`, and appends the buffers that they were in.
  void retire(StreamId stream, Tick tick, std::vector<BufferId>& touched);
  void dropBuffer(BufferId buffer);

  // For each stream and mode, the latest record that conflicts with `access` and comes after
  // `orderedThrough(stream)`. The latest, because the wait that orders it orders the others too.
  std::vector<Conflict> conflicts(const Access& access,
                                  const std::function<Tick(StreamId)>& orderedThrough) const;
  RangeSet pendingBytes(BufferId buffer, Mode mode) const;
  size_t size() const;

 private:
  using Queue = std::list<Record>;  // One stream's records, oldest first.
  // Keyed by the bit width of the span's length, then by footprint. Within one width, a record
  // that reaches an offset starts less than 2^width before it, which bounds a search.
  using Key = std::pair<int, Footprint>;
  using Index = std::map<Key, Queue::iterator>;
  using Lanes = std::map<std::pair<StreamId, Mode>, Index>;

  static Key keyOf(const Footprint& footprint);
  static Conflict latestOverlap(const Index& index, const Footprint& footprint, Tick after);

  std::unordered_map<StreamId, Queue> queues_;
  std::unordered_map<BufferId, Lanes> buffers_;
  uint64_t sequence_ = 0;
};

}  // namespace hostfence
