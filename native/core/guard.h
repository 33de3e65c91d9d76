#pragma once

#include <memory>
#include <optional>

#include "core/compare_guard.h"
#include "core/finding.h"
#include "core/trap_guard.h"

namespace hostfence {

// Watches one host-visible buffer for raw accesses, with the strongest guard that it allows.
class Guard {
 public:
  // Pending bytes, by what watches them. On a page with a stepped access, both guards do.
  struct Coverage {
    uint64_t trap = 0;
    uint64_t compare = 0;
    uint64_t unguarded = 0;
    uint64_t unseenReads = 0;  // The device writes them, and nothing would see the host read them.
  };

  // With neither `trappable` nor `source`, the buffer's pending bytes only count as unguarded.
  Guard(uint64_t size, const std::shared_ptr<Mapping>& trappable, ByteSource source);

  // Follows a change in what is pending. Copies at most `compareBudget` bytes.
  void arm(const RangeSet& reads, const RangeSet& writes, uint64_t compareBudget);
  // From now on any access is a finding. Only `trap` can see one.
  void markFreed();

  // These three take effect at the next `arm`, and last until `endExceptions`.
  // Moves the page at `offset` from `trap` to `compare`, so that an innocent access can go on.
  void openPage(uint64_t offset);
  // Gives the page at `offset` the `compare` guard as well, because single accesses are being let
  // through its trap. One of those may be wide enough to reach pending bytes, and another thread
  // may store in that moment. Returns whether the page lacked it.
  bool alsoCompare(uint64_t offset);
  // Stops watching bytes whose race is already reported, so that one copy is one finding.
  void excuse(Range bytes);
  // Returns whether there were any. Their pages are trapped again at once, while their copies stay
  // until `arm`: comparing in between leaves no moment in which another thread's store is unseen.
  bool endExceptions();

  bool isExcused(uint64_t offset) const { return excused_.contains(offset); }
  bool isReadOnly(uint64_t offset) const { return trap_ && trap_->isReadOnly(offset); }
  // Whether there is anything to do at the next call.
  bool needsVisit() const {
    return !open_.empty() || !stepped_.empty() || !compare_.watched().empty();
  }
  RangeSet takeChanges() { return compare_.takeChanges(); }
  uint64_t size() const { return size_; }
  GuardKind kind() const { return kind_; }
  Coverage coverage() const { return coverage_; }

 private:
  // On failure the buffer falls back to `compare` for good.
  bool protectPages();

  uint64_t size_;
  GuardKind kind_;
  std::optional<TrapGuard> trap_;
  CompareGuard compare_;
  RangeSet readOnlyPages_;  // Both as they would be with no page open.
  RangeSet noAccessPages_;
  RangeSet open_;     // Whole pages; they include those of `excused_`.
  RangeSet stepped_;  // Whole pages.
  RangeSet excused_;
  RangeSet freed_;
  Coverage coverage_;
};

}  // namespace hostfence
