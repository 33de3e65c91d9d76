#pragma once

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <map>

#include "base/range_set.h"

namespace hostfence {

// A value for every byte, kept as runs of equal values. Bytes with the default value take no room.
// Each call costs the runs that it meets, and not those elsewhere.
template <typename Value>
class IntervalMap {
 public:
  size_t runs() const { return runs_.size(); }

  // The first value in `window` that is not the default, or null.
  const Value* firstIn(Range window) const {
    const auto run = runs_.upper_bound(window.begin);
    return run != runs_.end() && run->second.begin < window.end ? &run->second.value : nullptr;
  }

  // Calls `visit(bytes, value)` in order, for what is in `window` and not of the default value.
  template <typename Visit>
  void forEach(Range window, Visit visit) const {
    for (auto run = runs_.upper_bound(window.begin);
         run != runs_.end() && run->second.begin < window.end; ++run) {
      visit(Range{run->second.begin, run->first}.within(window), run->second.value);
    }
  }

  // Gives each part of `window`, in order, the value that `change(bytes, value)` returns.
  template <typename Change>
  void update(Range window, Change change) {
    auto run = runs_.upper_bound(window.begin);
    for (uint64_t at = window.begin; at < window.end;) {
      const uint64_t nextBegin = run == runs_.end() ? window.end : run->second.begin;
      const bool isGap = at < nextBegin;
      const Range part{at, std::min(isGap ? nextBegin : run->first, window.end)};
      const Value value = change(part, isGap ? Value{} : run->second.value);
      if (!isGap) {
        run = assign(run, part, value);
      } else if (value != Value{}) {
        joinWithPrevious(runs_.emplace_hint(run, part.end, Run{part.begin, value}));
      }
      at = part.end;
    }
    if (run != runs_.end()) joinWithPrevious(run);
  }

 private:
  struct Run {
    uint64_t begin;
    Value value;
  };

  using Runs = std::map<uint64_t, Run>;  // Runs are keyed by their ends.
  using Position = typename Runs::iterator;

  // `part` is within `run`. Returns the run that comes after `part`.
  Position assign(Position run, Range part, const Value& value) {
    if (run->second.begin < part.begin) splitAt(run, part.begin);
    const Position own = part.end < run->first ? splitAt(run, part.end) : run++;
    if (value == Value{}) {
      runs_.erase(own);
    } else {
      own->second.value = value;
      joinWithPrevious(own);
    }
    return run;
  }

  // Returns the lower half. `run` goes on as the upper one.
  Position splitAt(Position run, uint64_t offset) {
    const Position lower = runs_.emplace_hint(run, offset, run->second);
    run->second.begin = offset;
    return lower;
  }

  void joinWithPrevious(Position run) {
    if (run == runs_.begin()) return;
    const Position previous = std::prev(run);
    if (previous->first != run->second.begin || previous->second.value != run->second.value) return;
    run->second.begin = previous->second.begin;
    runs_.erase(previous);
  }

  Runs runs_;
};

}  // namespace hostfence
