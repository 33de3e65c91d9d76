#pragma once

#include <cstdint>
#include <list>
#include <map>
#include <span>
#include <vector>

#include "core/access.h"
#include "core/call.h"
#include "core/clock.h"

namespace hostfence {

// One stream's pending reads, or its pending writes, in one buffer.
//
// Most are waited for before anyone else has touched their buffer. So they are only appended to a
// log, and get their place in the index, at several times the cost, when a search needs that.
class Lane {
 public:
  struct Record {
    Access access;
    CallRef call;
    uint64_t line = 0;
    Tick tick = 0;
    uint64_t sequence = 0;  // Orders the accesses within one submit as well.
  };

  struct Overlap {
    const Record* record = nullptr;  // Valid until the lane is next used.
    Range bytes;
  };

  // The place for the newest record, whose every field the caller sets. Ticks must not decrease.
  Record& append(const Footprint& footprint);
  // Forgets the records up to `tick`. Returns the tick of the oldest that is left, or 0.
  Tick retire(Tick tick);

  // The latest record that overlaps `footprint` and comes after `after`, if there is one.
  Overlap latestOverlap(const Footprint& footprint, Tick after);
  void appendPieces(std::vector<Range>& pieces);

  // Moves the log into the index. There a repeat replaces its original, since whatever is ordered
  // after the one is ordered after the other too. Returns the number of distinct ranges.
  size_t fold();
  // In records, used or not.
  size_t logRoom() const { return log_.size(); }
  void foldAndFreeLog();

 private:
  // By the bit width of the span's length, then by footprint. Within one width, a record that
  // reaches an offset starts less than 2^width before it, which bounds a search.
  struct Key {
    int width;
    uint64_t begin;
    const Footprint* footprint;  // Null comes first.

    bool operator<(const Key& other) const;
  };

  struct Indexed;
  using Index = std::map<Key, std::list<Indexed>::iterator>;
  struct Indexed {
    Record record;
    Index::iterator entry;
  };

  std::span<Record> logged() { return std::span(log_).subspan(first_, end_ - first_); }
  static Key keyOf(const Footprint& footprint);
  Overlap searchIndex(const Footprint& footprint, Tick after) const;

  // Those outside [first_, end_) are kept for their strings' memory.
  std::vector<Record> log_;
  size_t first_ = 0;
  size_t end_ = 0;
  std::list<Indexed> indexed_;  // Oldest first, and all older than the log.
  Index index_;
};

}  // namespace hostfence
