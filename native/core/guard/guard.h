#pragma once

#include <memory>
#include <optional>
#include <set>

#include "core/check/finding.h"
#include "core/guard/compare_guard.h"
#include "core/guard/pending_bytes.h"
#include "core/guard/trap_guard.h"

namespace hostfence {

// Watches one host-visible buffer for raw accesses, with the strongest guard that it allows. Each
// method costs what it changes, however much else is pending.
class Guard {
 public:
  // Pending bytes, by what watches them. On a page with a stepped access, both guards do.
  struct Coverage {
    uint64_t trap = 0;
    uint64_t compare = 0;
    uint64_t unguarded = 0;
    uint64_t unseenReads = 0;  // The device writes them, and nothing would see the host read them.

    void follow(const Coverage& before, const Coverage& after);
  };

  // The state that the guards of one sanitizer share. It must outlive them.
  struct Shared {
    explicit Shared(uint64_t copyLimit) : budget(copyLimit) {}

    CompareBudget budget;
    Coverage coverage;
    Coverage peak;
    std::set<BufferId> comparing;
    std::set<BufferId> withExceptions;
  };

  // With neither `trappable` nor `source`, the buffer's pending bytes only count as unguarded.
  Guard(BufferId buffer, uint64_t size, const std::shared_ptr<Mapping>& trappable,
        ByteSource source, Shared& shared);
  ~Guard();
  Guard(const Guard&) = delete;
  Guard& operator=(const Guard&) = delete;

  void addWork(StreamId stream, Tick tick, const ReadsAndWrites& bytes);
  // The host has waited for the stream's work up to `tick`.
  void retire(StreamId stream, Tick tick);
  // The bytes that such a wait may leave unwatched.
  RangeSet due(StreamId stream, Tick tick) const { return pending_.due(stream, tick); }
  // Makes any later access a finding. Only `trap` can see one.
  void markFreed();

  // The next three functions make exceptions, which last until `endExceptions`.
  // Moves the page at `offset` from `trap` to `compare`, so that an innocent access can go on.
  void openPage(uint64_t offset);
  // Gives the page at `offset` the `compare` guard as well, because single accesses are being let
  // through its trap. One of those may be wide enough to reach pending bytes, and another thread
  // may store in that moment.
  void alsoCompare(uint64_t offset);
  // Stops watching bytes whose race is already reported, so that one copy is one finding.
  void excuse(Range bytes);
  // The excepted pages are trapped again before their copies are compared and dropped, which leaves
  // no moment in which another thread's store is unseen.
  void endExceptions(const CompareGuard::OnChange& onChange);

  void compare(const RangeSet& window, const CompareGuard::OnChange& onChange) {
    compare_.compare(window, onChange);
  }
  bool isComparing() const { return compare_.isWatching(); }
  bool isExcused(uint64_t offset) const { return excused_.contains(offset); }
  bool isReadOnly(uint64_t offset) const;
  uint64_t size() const { return size_; }
  GuardKind kind() const { return kind_; }

 private:
  // How some of the buffer is to be watched.
  struct Plan {
    TrapGuard::Pages pages;
    RangeSet compared;
    Coverage coverage;
  };

  // With a trap, `window` must be whole pages.
  Plan planFor(const RangeSet& window) const;
  // Brings the guards in line with `mutate`, which affects nothing outside `bytes`. Returns what
  // was compared there before.
  template <typename Mutate>
  RangeSet change(const RangeSet& bytes, Mutate mutate,
                  const CompareGuard::OnChange& onChange = nullptr);
  void follow(const Plan& before, const Plan& after, const CompareGuard::OnChange& onChange);
  void giveUpTrap();

  const BufferId buffer_;
  const uint64_t size_;
  Shared& shared_;
  GuardKind kind_;
  std::optional<TrapGuard> trap_;
  CompareGuard compare_;
  PendingBytes pending_;
  RangeSet open_;     // Whole pages; they include those of `excused_`.
  RangeSet stepped_;  // The stepped ranges are whole pages.
  RangeSet excused_;
  bool isFreed_ = false;
  Coverage coverage_;
};

}  // namespace hostfence
