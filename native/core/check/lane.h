#pragma once

#include <span>
#include <vector>

#include "core/check/record_index.h"

namespace hostfence {

// One stream's pending reads, or its pending writes, in one buffer.
//
// Most are waited for before anyone else has touched their buffer. So they are only appended to a
// log, and get their place in the index, at several times the cost, when a search needs that.
class Lane {
 public:
  // The place for the newest record, whose every field the caller sets. Ticks must not decrease.
  Record& append(const Footprint& footprint);
  // Forgets the records up to `tick`. Returns the tick of the oldest that is left, or 0.
  Tick retire(Tick tick);

  // The latest record that overlaps the probe and comes after `after`, if there is one.
  Overlap latestOverlap(Probe& probe, Tick after, Effort& effort);
  // Visits the oldest record first.
  template <typename Visit>
  void forEach(Visit visit) {
    index_.forEach(visit);
    for (const Record& record : logged()) visit(record);
  }

  // Moves the log into the index. Returns the number of distinct ranges.
  size_t fold();
  // In records, used or not.
  size_t logRoom() const { return log_.size(); }
  void foldAndFreeLog();

 private:
  std::span<Record> logged() { return std::span(log_).subspan(first_, end_ - first_); }

  // Records outside [first_, end_) are kept for their strings' memory.
  std::vector<Record> log_;
  size_t first_ = 0;
  size_t end_ = 0;
  RecordIndex index_;  // All older than the log.
};

}  // namespace hostfence
