#pragma once

#include <span>
#include <vector>

#include "core/check/access_batch.h"
#include "core/check/record_index.h"

namespace hostfence {

// A submit of one group of a batch. It stands for a record of each of the group's members.
struct GroupRecord {
  BatchRef batch;
  const AccessBatch::Group* group = nullptr;
  CallRef call;
  uint64_t line = 0;
  Tick tick = 0;
  uint64_t firstSequence = 0;  // A member's sequence is this plus its position in the batch.
};

// One stream's pending reads, or its pending writes, in one buffer.
//
// Most are waited for before anyone else has touched their buffer. So they are only appended to a
// log, and get their place in the index, at several times the cost, when a search needs that.
class Lane {
 public:
  // Going through this many records costs about as much as indexing one.
  static constexpr size_t kLongestScan = 8;

  // The place for the newest record, whose every field the caller sets. Ticks must not decrease.
  Record& append(const Footprint& footprint);
  void append(GroupRecord record);
  // Forgets the records up to `tick`. Returns the tick of the oldest that is left, or 0.
  Tick retire(Tick tick);

  // The latest record that overlaps the probe and comes after `after`, if there is one.
  Overlap latestOverlap(Probe& probe, Tick after, Effort& effort);
  // Visits the oldest record first.
  template <typename Visit>
  void forEach(Visit visit) {
    if (!groups_.empty()) fold();
    index_.forEach(visit);
    for (const Record& record : logged()) visit(record);
  }

  // Moves the log and the groups into the index. Returns the number of distinct ranges.
  size_t fold();
  // In records, used or not.
  size_t logRoom() const { return log_.size(); }
  void foldAndFreeLog();

 private:
  std::span<Record> logged() { return std::span(log_).subspan(first_, end_ - first_); }
  Tick retireLog(Tick tick);

  // Records outside [first_, end_) are kept for their strings' memory.
  std::vector<Record> log_;
  size_t first_ = 0;
  size_t end_ = 0;
  std::vector<GroupRecord> groups_;  // They are in order of age, and may be of any age in the log.
  RecordIndex index_;                // Its records are older than the log's and the groups.
};

}  // namespace hostfence
