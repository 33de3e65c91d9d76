#include "core/guard.h"

#include <utility>

namespace hostfence {

Guard::Guard(uint64_t size, const std::shared_ptr<Mapping>& trappable, ByteSource source)
    : size_(size),
      kind_(trappable ? GuardKind::Trap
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
  compare_.watch((pending - (trapped - stepped_) - writes).prefix(compareBudget));

  if (trap_) {
    noAccessPages_ = (writes | freed_).roundedOut(pageSize());
    readOnlyPages_ = reads.roundedOut(pageSize()) - noAccessPages_;
    if (!protectPages()) {
      arm(reads, writes, compareBudget);
      return;
    }
  }
  const RangeSet untrapped = pending - trapped;
  coverage_ = {trapped.bytes(), compare_.watched().bytes(),
               (untrapped - compare_.watched()).bytes(), (untrapped & writes).bytes()};
}

void Guard::markFreed() { freed_ = RangeSet(Range{0, size_}); }

void Guard::openPage(uint64_t offset) {
  open_ = open_ | RangeSet(Range{offset, offset + 1}).roundedOut(pageSize());
}

bool Guard::alsoCompare(uint64_t offset) {
  if (stepped_.contains(offset)) return false;
  stepped_ = stepped_ | RangeSet(Range{offset, offset + 1}).roundedOut(pageSize());
  return true;
}

void Guard::excuse(Range bytes) {
  excused_ = excused_ | RangeSet(bytes);
  open_ = open_ | excused_.roundedOut(pageSize());
}

bool Guard::endExceptions() {
  excused_ = {};
  const bool hadStepped = !std::exchange(stepped_, {}).empty();
  if (std::exchange(open_, {}).empty()) return hadStepped;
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
