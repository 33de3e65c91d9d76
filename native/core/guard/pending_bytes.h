#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <utility>

#include "base/interval_map.h"
#include "core/check/access.h"
#include "core/check/clock.h"

namespace hostfence {

struct ReadsAndWrites {
  RangeSet reads;
  RangeSet writes;
};

// The bytes of one buffer that have pending work. The checker's history knows them too, but only by
// going through all of it, whereas a guard must follow each change at the cost of that change.
class PendingBytes {
 public:
  // Ticks of one stream must not decrease.
  void add(StreamId stream, Tick tick, const ReadsAndWrites& bytes);
  // The bytes that the stream touches up to `tick`, and not in the same way after it.
  RangeSet due(StreamId stream, Tick tick) const;
  void retire(StreamId stream, Tick tick);
  ReadsAndWrites within(const RangeSet& window) const;

 private:
  // One stream's reads, or its writes.
  struct Claims {
    IntervalMap<Tick> latest;
    // Oldest first. It has every run of `latest`, and perhaps some that later work has taken over.
    std::deque<std::pair<Tick, Range>> queue;

    void dropTakenOver();
  };

  // How many streams read a byte, and how many write it.
  struct Users {
    uint32_t readers = 0;
    uint32_t writers = 0;

    uint32_t& of(Mode mode) { return mode == Mode::Read ? readers : writers; }
    bool operator==(const Users&) const = default;
  };

  void add(StreamId stream, Tick tick, Mode mode, const RangeSet& bytes);

  std::map<std::pair<StreamId, Mode>, Claims> claims_;
  IntervalMap<Users> users_;
};

}  // namespace hostfence
