#include "core/sanitizer.h"

#include <algorithm>
#include <exception>
#include <utility>

#include "core/suppressions.h"

namespace hostfence {
namespace {

// A step costs two signals, and a busy loop beside a pending range could take millions. So steps
// come from an allowance that each call tops up. It is counted, not timed, so that verdicts repeat.
constexpr uint64_t kMostSteps = 65536;
constexpr uint64_t kStepsACall = 64;

}  // namespace

// The lock, for as long as a method may find a race. Its end tells the witness how that went.
class Sanitizer::Inquiry {
 public:
  explicit Inquiry(Sanitizer& sanitizer) : sanitizer_(sanitizer), lock_(sanitizer.mutex_) {}
  ~Inquiry() {
    if (std::uncaught_exceptions() > exceptions_) {
      sanitizer_.witness_.onLost();
    } else if (sanitizer_.deferred_.empty()) {
      sanitizer_.witness_.onSettled();
    }
  }
  Inquiry(const Inquiry&) = delete;
  Inquiry& operator=(const Inquiry&) = delete;

 private:
  Sanitizer& sanitizer_;
  std::lock_guard<RecursiveMutex> lock_;
  int exceptions_ = std::uncaught_exceptions();
};

Sanitizer::Sanitizer(const Options& options, RawAccesses rawAccesses, Witness& witness)
    : options_(options),
      rawAccesses_(rawAccesses),
      witness_(witness),
      rules_(suppressionsFor(options)),
      log_(rules_),
      stepsLeft_(kMostSteps) {
  checker_.setOnConflict([](void* own) { static_cast<Witness*>(own)->onSuspicion(); }, &witness);
  // The processes of one run come and go, and none may replace the trace of another.
  if (!options.trace.empty()) trace_.emplace(TraceFile(options.trace, !options.reportDir.empty()));
}

BufferId Sanitizer::addBuffer(const std::string& name, uint64_t size) {
  const std::lock_guard lock(mutex_);
  const BufferId buffer = checker_.addBuffer(name, size);
  if (trace_) trace_->addBuffer(buffer, name, size);
  return buffer;
}

void Sanitizer::guard(BufferId buffer, const std::shared_ptr<Mapping>& mapping,
                      GuardKind strongest) {
  const bool trap = mapping->trappable() && std::min(strongest, options_.guard) == GuardKind::Trap;
  if (trap) {
    mapping->setListener([self = weak_from_this(), buffer](const Mapping::RawTouch& touch) {
      // A sanitizer on its way out opens every page, so the access only has to be retried.
      const auto sanitizer = self.lock();
      return sanitizer ? sanitizer->onRawTouch(buffer, touch) : Mapping::Passage::Open;
    });
  }
  addGuard(buffer, trap ? mapping : nullptr, [weak = std::weak_ptr(mapping)] {
    const auto live = weak.lock();
    return live ? std::span<const std::byte>(live->device(), live->size())
                : std::span<const std::byte>();
  });
}

void Sanitizer::guard(BufferId buffer, ByteSource source) {
  addGuard(buffer, nullptr, std::move(source));
}

void Sanitizer::addGuard(BufferId buffer, const std::shared_ptr<Mapping>& trappable,
                         ByteSource source) {
  const std::lock_guard lock(mutex_);
  removeGuard(buffer);
  guards_.try_emplace(buffer, checker_.freeOf(buffer).footprint.span().end, trappable,
                      options_.guard == GuardKind::None ? nullptr : std::move(source));
  rearm(buffer);
}

void Sanitizer::removeGuard(BufferId buffer) {
  const auto node = guards_.extract(buffer);
  if (!node) return;
  const Guard::Coverage covered = node.mapped().coverage();
  coverage_.trap -= covered.trap;
  coverage_.compare -= covered.compare;
  coverage_.unguarded -= covered.unguarded;
  coverage_.unseenReads -= covered.unseenReads;
  toVisit_.erase(buffer);
}

void Sanitizer::forgetBuffer(BufferId buffer) {
  const std::lock_guard lock(mutex_);
  checker_.forgetBuffer(buffer);
  removeGuard(buffer);
  // A deferred access has yet to be written, under its buffer's key.
  if (trace_ && deferred_.empty()) trace_->forgetBuffer(buffer);
}

StreamId Sanitizer::addStream(const std::string& name) {
  const std::lock_guard lock(mutex_);
  const StreamId stream = checker_.addStream(name);
  if (trace_) trace_->addStream(stream, name);
  return stream;
}

void Sanitizer::closeStream(StreamId stream) {
  const std::lock_guard lock(mutex_);
  checker_.closeStream(stream);
  if (trace_) trace_->closeStream(stream);
}

void Sanitizer::enter(const CallRef& call) {
  const Inquiry inquiry(*this);
  reportRawAccesses(call);
}

void Sanitizer::reportTrapped(const CallRef& call) {
  const Inquiry inquiry(*this);
  for (RawAccess& raw : std::exchange(deferred_, {}))
    reportRaw(std::move(raw), call, previousCall_);
}

bool Sanitizer::access(StreamId on, std::span<const Access> accesses, const CallRef& call) {
  const Inquiry inquiry(*this);
  const bool sawRawAccess = reportRawAccesses(call);
  if (sawRawAccess && !options_.keepGoing) return false;

  if (trace_) checker_.setLine(trace_->nextLine());
  std::vector<Finding> findings = checker_.check(on, accesses, call);
  bool refused = false;
  for (Finding& finding : findings) {
    const auto guard = guards_.find(finding.bufferId);
    if (guard != guards_.end()) finding.guard = guard->second.kind();
    refused = refused || (!options_.keepGoing && !log_.isSuppressed(finding));
  }
  // First, because a finding may end the process.
  if (trace_) trace_->access(on, accesses, *call, {findings, refused, false, nullptr});
  for (const Finding& finding : findings) emit(finding);
  if (refused) return false;
  checker_.commit(on, accesses, call);

  if (on == kHost) {
    // The caller now makes the access that it declared, which the guards must not report again.
    for (const Finding& finding : findings) {
      const auto guard = guards_.find(finding.bufferId);
      if (guard == guards_.end() || finding.later.mode == Mode::Free) continue;
      guard->second.excuse(finding.later.range);
      noteChange(finding.bufferId);
    }
  } else {
    ++stats_.submits;
    for (const Access& access : accesses) noteChange(access.buffer);
  }
  rearmChanged();
  return true;
}

bool Sanitizer::free(BufferId buffer, const CallRef& call) {
  const std::lock_guard lock(mutex_);
  const Access freeing = checker_.freeOf(buffer);
  if (!access(kHost, {&freeing, 1}, call)) return false;
  const auto guard = guards_.find(buffer);
  if (guard != guards_.end()) guard->second.markFreed();
  rearm(buffer);
  return true;
}

Recording Sanitizer::record(StreamId stream) {
  const std::lock_guard lock(mutex_);
  return {checker_.record(stream), trace_ ? trace_->record(stream) : 0};
}

bool Sanitizer::isPending(const Recording& event) const {
  const std::lock_guard lock(mutex_);
  return checker_.isPending(event.clock);
}

bool Sanitizer::wait(StreamId on, const Recording& event, const CallRef& call) {
  const Inquiry inquiry(*this);
  reportRawAccesses(call);
  const bool counts = on == kHost && checker_.isPending(event.clock);
  if (counts) ++stats_.waits;
  for (const BufferId buffer : checker_.wait(on, event.clock)) noteChange(buffer);
  rearmChanged();
  if (trace_) trace_->wait(on, event.event);
  return counts;
}

void Sanitizer::addRingBytes(int64_t bytes) {
  const std::lock_guard lock(mutex_);
  ringBytes_ += bytes;
  stats_.ringBytes = std::max(stats_.ringBytes, static_cast<uint64_t>(ringBytes_));
}

Report Sanitizer::report() const {
  const std::lock_guard lock(mutex_);
  return {log_.findings(), stats_, log_.suppressions(), trace_ ? trace_->path() : ""};
}

Finding Sanitizer::findingAt(size_t position) const {
  const std::lock_guard lock(mutex_);
  return log_.findings().at(position);
}

size_t Sanitizer::pendingRanges() {
  const std::lock_guard lock(mutex_);
  return checker_.history().size();
}

void Sanitizer::forgetFindings() {
  const std::lock_guard lock(mutex_);
  log_ = FindingLog(rules_);
  deferred_.clear();
}

bool Sanitizer::reportRawAccesses(const CallRef& call) {
  const uint64_t emittedBefore = emitted_;
  stepsLeft_ = std::min(kMostSteps, stepsLeft_ + kStepsACall);
  if (!deferred_.empty()) reportTrapped(call);
  for (const BufferId buffer : std::vector(toVisit_.begin(), toVisit_.end())) {
    const bool hadExceptions = guards_.at(buffer).endExceptions();
    reportChanges(buffer, call);
    if (hadExceptions) rearm(buffer);
  }
  previousCall_ = call;
  return emitted_ != emittedBefore;
}

Sanitizer::RawAccess Sanitizer::checkRaw(BufferId buffer, Mode mode, Range bytes, GuardKind guard) {
  RawAccess raw{{buffer, mode, Footprint(bytes.begin, bytes.size()), "raw access", {}}, {}};
  raw.findings = checker_.check(kHost, {&raw.access, 1}, nullptr);
  for (Finding& finding : raw.findings) {
    finding.guard = guard;
    finding.raw = true;
  }
  return raw;
}

void Sanitizer::reportRaw(RawAccess raw, const CallRef& call, const CallRef& previousCall) {
  if (raw.findings.empty()) return;
  const uint64_t line = trace_ ? trace_->nextLine() : 0;
  if (trace_)
    trace_->access(kHost, {&raw.access, 1}, *call, {raw.findings, false, true, previousCall});
  for (Finding& finding : raw.findings) {
    finding.later.call = call;
    finding.later.line = line;
    finding.previousCall = previousCall;
    emit(std::move(finding));
  }
}

void Sanitizer::reportChanges(BufferId buffer, const CallRef& call) {
  const auto check = [&](Range bytes) {
    return checkRaw(buffer, Mode::Write, bytes, GuardKind::Compare);
  };
  // Rewriting a tensor leaves some of its bytes as they were. So the changes within one pending
  // access count as one write.
  std::vector<Range> writes;
  uint64_t reach = 0;
  for (const Range bytes : guards_.at(buffer).takeChanges()) {
    if (bytes.end <= reach) {
      writes.back().end = bytes.end;
      continue;
    }
    writes.push_back(bytes);
    for (const Finding& finding : check(bytes).findings) {
      reach = std::max(reach, finding.earlier.range.end);
    }
  }
  for (const Range bytes : writes) reportRaw(check(bytes), call, previousCall_);
}

// Returns whether the touch races.
bool Sanitizer::checkRawTouch(BufferId buffer, Guard& guard, const Mapping::RawTouch& touch) {
  const uint64_t offset = touch.bytes.begin;
  // The last page runs on past the end of the buffer.
  const Range bytes{offset, std::min(touch.bytes.end, guard.size())};
  if (bytes.empty() || isRunningKernel) return false;
  const Mode seen = touch.mode.value_or(guard.isReadOnly(offset) ? Mode::Write : Mode::Read);
  RawAccess raw = checkRaw(buffer, seen, bytes, GuardKind::Trap);
  if (raw.findings.empty()) return false;

  for (const Finding& finding : raw.findings) guard.excuse(finding.earlier.range);
  if (rawAccesses_ == RawAccesses::AtNextCall) {
    deferred_.push_back(std::move(raw));
  } else if (touch.systemCall) {
    reportRaw(std::move(raw), captureCall(touch.systemCall), nullptr);
  } else {
    reportRaw(std::move(raw), std::make_shared<Call>(Call{{}, Stack::captureInterrupted()}),
              nullptr);
  }
  return true;
}

Mapping::Passage Sanitizer::onRawTouch(BufferId buffer, const Mapping::RawTouch& touch) noexcept {
  using Passage = Mapping::Passage;
  try {
    const Inquiry inquiry(*this);
    const auto found = guards_.find(buffer);
    if (found == guards_.end()) return Passage::Open;
    Guard& guard = found->second;
    const uint64_t offset = touch.bytes.begin;
    if (touch.systemCall) {
      if (checkRawTouch(buffer, guard, touch)) rearm(buffer);
      return Passage::Open;
    }

    // Several threads may have faulted before the first one got here.
    const bool races = guard.isExcused(offset) || checkRawTouch(buffer, guard, touch);
    if (!races && !isRunningKernel && touch.canStep && stepsLeft_ > 0) {
      --stepsLeft_;
      if (guard.alsoCompare(offset)) rearm(buffer);
      return Passage::Step;
    }
    guard.openPage(offset);
    rearm(buffer);
    return Passage::Open;
  } catch (...) {
    witness_.onDropped(touch.systemCall ? touch.systemCall : "a raw access", nullptr);
    return Passage::Force;
  }
}

void Sanitizer::rearm(BufferId buffer) {
  const auto found = guards_.find(buffer);
  if (found == guards_.end()) return;
  Guard& guard = found->second;

  const Guard::Coverage before = guard.coverage();
  History& history = checker_.history();
  guard.arm(history.pendingBytes(buffer, Mode::Read), history.pendingBytes(buffer, Mode::Write),
            options_.compareLimit - (coverage_.compare - before.compare));
  const Guard::Coverage after = guard.coverage();

  coverage_.trap += after.trap - before.trap;
  coverage_.compare += after.compare - before.compare;
  coverage_.unguarded += after.unguarded - before.unguarded;
  coverage_.unseenReads += after.unseenReads - before.unseenReads;
  stats_.unseenDownloadBytes = std::max(stats_.unseenDownloadBytes, coverage_.unseenReads);
  stats_.trapBytes = std::max(stats_.trapBytes, coverage_.trap);
  stats_.compareBytes = std::max(stats_.compareBytes, coverage_.compare);
  stats_.unguardedBytes = std::max(stats_.unguardedBytes, coverage_.unguarded);

  if (guard.needsVisit()) {
    toVisit_.insert(buffer);
  } else {
    toVisit_.erase(buffer);
  }
}

void Sanitizer::noteChange(BufferId buffer) {
  const bool isRepeat = !changed_.empty() && changed_.back() == buffer;
  if (!isRepeat && guards_.contains(buffer)) changed_.push_back(buffer);
}

void Sanitizer::rearmChanged() {
  std::sort(changed_.begin(), changed_.end());
  changed_.erase(std::unique(changed_.begin(), changed_.end()), changed_.end());
  for (const BufferId buffer : changed_) rearm(buffer);
  changed_.clear();
}

void Sanitizer::emit(Finding finding) {
  if (trace_) finding.trace = trace_->path();
  const std::optional<size_t> position = log_.add(std::move(finding));
  if (!position) return;
  ++emitted_;
  witness_.onFinding(log_.findings()[*position], *position);
}

}  // namespace hostfence
