#include "core/guard.h"

#include <utility>

namespace hostfence {

Guard::Guard(const std::shared_ptr<Mapping>& trappable, ByteSource source)
    : kind_(trappable ? GuardKind::Trap
            : source  ? GuardKind::Compare
                      : GuardKind::None),
      compare_(std::move(source)) {
  if (trappable) trap_.emplace(trappable);
}

void Guard::arm(const RangeSet& reads, const RangeSet& writes, uint64_t compareBudget) {
  const RangeSet pending = (reads | writes) - excused_;
  const RangeSet trapped = trap_ ? pending - open_ : RangeSet();
  // Where the device writes, a changed byte proves nothing.
  // Copy before opening a page: another thread may write to it at once.
  compare_.watch((pending - trapped - writes).prefix(compareBudget));

  if (trap_) {
    noAccessPages_ = (writes | freed_).roundedOut(pageSize());
    readOnlyPages_ = reads.roundedOut(pageSize()) - noAccessPages_;
    if (!protectPages()) {
      arm(reads, writes, compareBudget);
      return;
    }
  }
  const uint64_t compared = compare_.watched().bytes();
  coverage_ = {trapped.bytes(), compared, pending.bytes() - trapped.bytes() - compared};
}

void Guard::markFreed(uint64_t size) { freed_ = RangeSet(Range{0, size}); }

void Guard::openPage(uint64_t offset) {
  open_ = open_ | RangeSet(Range{offset, offset + 1}).roundedOut(pageSize());
}

void Guard::excuse(Range bytes) {
  excused_ = excused_ | RangeSet(bytes);
  open_ = open_ | excused_.roundedOut(pageSize());
}

bool Guard::endExceptions() {
  excused_ = {};
  if (std::exchange(open_, {}).empty()) return false;
  protectPages();
  return true;
}

bool Guard::protectPages() {
  if (!trap_ || trap_->arm(readOnlyPages_ - open_, noAccessPages_ - open_)) return true;
  trap_.reset();
  kind_ = GuardKind::Compare;
  return false;
}

}  // namespace hostfence
