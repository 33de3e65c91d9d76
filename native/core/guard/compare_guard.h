#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <span>
#include <vector>

#include "base/range_set.h"
#include "platform/call.h"

namespace hostfence {

// A buffer's bytes as they are now. Asked each time, because a JavaScript array can be detached
// or shrunk at any moment; bytes past the end are then simply not watched.
using ByteSource = std::function<std::span<const std::byte>()>;

// The compare guards of one sanitizer share a budget of room for copies, and of time.
//
// Comparing all watched bytes at every call would be quadratic in the number of pending uploads. So
// such sweeps come from an allowance, which grows with each call and with each byte that is copied.
// It is counted, not timed, so that reports repeat. A skipped sweep only delays a finding, because
// bytes are always compared before they stop being watched.
class CompareBudget {
 public:
  explicit CompareBudget(uint64_t copyLimit) : copyRoom_(copyLimit) {}

  // Returns whether this call is to sweep.
  bool startCall(const CallRef& call, bool mustSweep);
  const CallRef& call() const { return call_; }
  bool skippedSweep() const { return skippedSweep_; }

 private:
  friend class CompareGuard;

  uint64_t copyRoom_;
  uint64_t allowance_ = uint64_t{64} << 20;  // In bytes compared, like the next.
  uint64_t sweepCost_ = 0;
  CallRef call_;
  bool skippedSweep_ = false;
};

// Notices host writes by keeping a copy of the watched bytes or, with no room for that, a hash.
class CompareGuard {
 public:
  struct Change {
    Range bytes;
    const CallRef& after;  // The last call that saw them unchanged.
    // Either only some of the bytes have changed, or the change may have come before the latest of
    // the pending reads was submitted.
    bool isApproximate;
  };
  using OnChange = std::function<void(const Change&)>;

  CompareGuard(ByteSource source, CompareBudget& budget)
      : source_(std::move(source)), budget_(budget) {}
  ~CompareGuard();
  CompareGuard(const CompareGuard&) = delete;
  CompareGuard& operator=(const CompareGuard&) = delete;

  bool canWatch() const { return source_ != nullptr; }
  bool isWatching() const { return !pieces_.empty(); }
  // Takes bytes that are not watched yet.
  void watch(const RangeSet& bytes);
  // The bytes beside these keep their copy, so that another thread's write is still noticed.
  void unwatch(const RangeSet& bytes);
  // More work now reads bytes that were watched already.
  void noteReread() { blindRereads_ += budget_.skippedSweep() ? 1 : 0; }
  // Tells, in order, what has changed in `window` or close beside it, and tells it only once.
  void compare(const RangeSet& window, const OnChange& onChange);

 private:
  struct Piece {
    uint64_t begin = 0;
    std::vector<std::byte> copy;  // A hashed piece has no copy.
    size_t hash = 0;
    CallRef seenAt;
    uint64_t blindRereads = 0;  // The guard's count at that call.
  };

  using Pieces = std::map<uint64_t, Piece>;  // Pieces are keyed by their ends.

  void insert(uint64_t end, Piece piece);
  Pieces::node_type extract(Pieces::iterator position);
  void compare(uint64_t end, Piece& piece, std::span<const std::byte> now,
               const OnChange& onChange);

  ByteSource source_;
  CompareBudget& budget_;
  Pieces pieces_;
  uint64_t blindRereads_ = 0;  // A reread is blind if no sweep came just before it.
};

}  // namespace hostfence
