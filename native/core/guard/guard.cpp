#include "core/guard/guard.h"

#include <algorithm>
#include <array>
#include <utility>

namespace hostfence {
namespace {

RangeSet pageOf(uint64_t offset) {
  return RangeSet(Range{offset, offset + 1}).roundedOut(pageSize());
}

constexpr std::array kCounts{&Guard::Coverage::trap, &Guard::Coverage::compare,
                             &Guard::Coverage::unguarded, &Guard::Coverage::unseenReads};

}  // namespace

void Guard::Coverage::follow(const Coverage& before, const Coverage& after) {
  for (const auto count : kCounts)
    this->*count = std::max(this->*count + after.*count, before.*count) - before.*count;
}

Guard::Guard(BufferId buffer, uint64_t size, const std::shared_ptr<Mapping>& trappable,
             ByteSource source, Shared& shared)
    : buffer_(buffer),
      size_(size),
      shared_(shared),
      kind_(trappable ? GuardKind::Trap
            : source  ? GuardKind::Compare
                      : GuardKind::None),
      compare_(std::move(source), shared.budget) {
  if (trappable) trap_.emplace(trappable);
}

Guard::~Guard() {
  shared_.coverage.follow(coverage_, {});
  shared_.comparing.erase(buffer_);
  shared_.withExceptions.erase(buffer_);
}

Guard::Plan Guard::planFor(const RangeSet& window) const {
  const auto [reads, writes] = pending_.within(window);
  Plan plan;
  if (reads.empty() && writes.empty() && !isFreed_) return plan;
  if (trap_) {
    plan.pages.noAccess = (isFreed_ ? window : writes.roundedOut(pageSize())) - open_;
    plan.pages.readOnly = reads.roundedOut(pageSize()) - plan.pages.noAccess - open_;
  }
  // Nearly always a trap has no exceptions, and so watches all that is pending by itself.
  if (trap_ && open_.empty() && stepped_.empty()) {
    plan.coverage.trap = (reads | writes).bytes();
    return plan;
  }
  const RangeSet pending = (reads | writes) - excused_;
  const RangeSet trapped = trap_ ? pending - open_ : RangeSet();
  // Where the device writes, a changed byte proves nothing.
  if (compare_.canWatch()) plan.compared = pending - (trapped - stepped_) - writes;
  const RangeSet untrapped = pending - trapped;
  plan.coverage = {trapped.bytes(), plan.compared.bytes(), (untrapped - plan.compared).bytes(),
                   (untrapped & writes).bytes()};
  return plan;
}

template <typename Mutate>
RangeSet Guard::change(const RangeSet& bytes, Mutate mutate,
                       const CompareGuard::OnChange& onChange) {
  const RangeSet window = trap_ ? bytes.roundedOut(pageSize()) : bytes;
  Plan before = planFor(window);
  mutate();
  follow(before, planFor(window), onChange);
  return std::move(before.compared);
}

void Guard::follow(const Plan& before, const Plan& after, const CompareGuard::OnChange& onChange) {
  // The copy comes before a page is opened, because another thread may write to it at once.
  if (!after.compared.empty()) shared_.comparing.insert(buffer_);
  compare_.watch(after.compared - before.compared);
  const bool isProtected = !trap_ || trap_->change(before.pages, after.pages);
  const RangeSet left = before.compared - after.compared;
  if (onChange) compare_.compare(left, onChange);
  compare_.unwatch(left);
  if (!left.empty() && !compare_.isWatching()) shared_.comparing.erase(buffer_);

  coverage_.follow(before.coverage, after.coverage);
  shared_.coverage.follow(before.coverage, after.coverage);
  if (!isProtected) return giveUpTrap();
  for (const auto count : kCounts)
    shared_.peak.*count = std::max(shared_.peak.*count, shared_.coverage.*count);
}

void Guard::giveUpTrap() {
  kind_ = GuardKind::Compare;
  change(RangeSet(Range{0, size_}), [&] { trap_.reset(); });
}

void Guard::addWork(StreamId stream, Tick tick, const ReadsAndWrites& bytes) {
  if (isFreed_) return;
  const RangeSet compared =
      change(bytes.reads | bytes.writes, [&] { pending_.add(stream, tick, bytes); });
  if (!compared.empty()) compare_.noteReread();
}

void Guard::retire(StreamId stream, Tick tick) {
  change(due(stream, tick), [&] { pending_.retire(stream, tick); });
}

void Guard::markFreed() {
  change(RangeSet(Range{0, size_}), [&] {
    pending_ = {};
    isFreed_ = true;
  });
}

void Guard::openPage(uint64_t offset) {
  shared_.withExceptions.insert(buffer_);
  const RangeSet page = pageOf(offset);
  // After a change that failed halfway, a page can be protected though no plan says so. The access
  // would then fault for ever.
  const bool seemsOpen = open_.contains(offset) || planFor(page).pages.empty();
  change(page, [&] { open_ = open_ | page; });
  if (seemsOpen && trap_ && !trap_->change({{}, page}, {})) giveUpTrap();
}

void Guard::alsoCompare(uint64_t offset) {
  if (stepped_.contains(offset)) return;
  shared_.withExceptions.insert(buffer_);
  const RangeSet page = pageOf(offset);
  change(page, [&] { stepped_ = stepped_ | page; });
}

void Guard::excuse(Range bytes) {
  shared_.withExceptions.insert(buffer_);
  const RangeSet excused(bytes);
  change(excused, [&] {
    open_ = open_ | excused.roundedOut(pageSize());
    excused_ = excused_ | excused;
  });
}

void Guard::endExceptions(const CompareGuard::OnChange& onChange) {
  shared_.withExceptions.erase(buffer_);
  change(open_ | stepped_, [&] { open_ = stepped_ = excused_ = {}; }, onChange);
}

bool Guard::isReadOnly(uint64_t offset) const {
  return !planFor(pageOf(offset)).pages.readOnly.empty();
}

}  // namespace hostfence
