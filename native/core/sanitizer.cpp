#include "core/sanitizer.h"

#include <algorithm>
#include <utility>

namespace hostfence {

Sanitizer::Sanitizer(const Options& options, RawAccesses rawAccesses, Listener listener)
    : options_(options), rawAccesses_(rawAccesses), listener_(std::move(listener)) {}

BufferId Sanitizer::addBuffer(std::string name, uint64_t size) {
  const std::lock_guard lock(mutex_);
  return checker_.addBuffer(std::move(name), size);
}

void Sanitizer::guard(BufferId buffer, const std::shared_ptr<Mapping>& mapping) {
  const bool trap = mapping->trappable() && options_.guard == GuardKind::Trap;
  if (trap) {
    mapping->setFaultListener([self = weak_from_this(), buffer](uint64_t offset, auto mode) {
      // A sanitizer on its way out opens every page, so the access only has to be retried.
      if (const auto sanitizer = self.lock()) sanitizer->onFault(buffer, offset, mode);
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
  guards_.try_emplace(buffer, trappable,
                      options_.guard == GuardKind::None ? nullptr : std::move(source));
}

void Sanitizer::forgetBuffer(BufferId buffer) {
  const std::lock_guard lock(mutex_);
  checker_.forgetBuffer(buffer);
  rearm(buffer);  // Takes its bytes out of the coverage.
  guards_.erase(buffer);
  toVisit_.erase(buffer);
}

StreamId Sanitizer::addStream(std::string name) {
  const std::lock_guard lock(mutex_);
  return checker_.addStream(std::move(name));
}

void Sanitizer::closeStream(StreamId stream) {
  const std::lock_guard lock(mutex_);
  checker_.closeStream(stream);
}

void Sanitizer::enter(const CallRef& call) {
  const std::lock_guard lock(mutex_);
  reportRawAccesses(call);
}

bool Sanitizer::access(StreamId on, std::span<const Access> accesses, const CallRef& call) {
  const std::lock_guard lock(mutex_);
  const bool sawRawAccess = reportRawAccesses(call);
  if (sawRawAccess && !options_.keepGoing) return false;

  std::vector<Finding> findings = checker_.check(on, accesses, call);
  for (Finding& finding : findings) {
    const auto guard = guards_.find(finding.bufferId);
    if (guard != guards_.end()) finding.guard = guard->second.kind();
    emit(finding);
  }
  if (!findings.empty() && !options_.keepGoing) return false;
  checker_.commit(on, accesses, call);

  std::vector<BufferId> changed;
  if (on == kHost) {
    // The caller now makes the access that it declared, which the guards must not report again.
    for (const Finding& finding : findings) {
      const auto guard = guards_.find(finding.bufferId);
      if (guard == guards_.end() || finding.later.mode == Mode::Free) continue;
      guard->second.excuse(finding.later.range);
      changed.push_back(finding.bufferId);
    }
  } else {
    ++stats_.submits;
    for (const Access& access : accesses) changed.push_back(access.buffer);
  }
  rearm(std::move(changed));
  return true;
}

bool Sanitizer::free(BufferId buffer, const CallRef& call) {
  const std::lock_guard lock(mutex_);
  const Access freeing = checker_.freeOf(buffer);
  if (!access(kHost, {&freeing, 1}, call)) return false;
  const auto guard = guards_.find(buffer);
  if (guard != guards_.end()) guard->second.markFreed(freeing.footprint.span().end);
  rearm(buffer);
  return true;
}

Clock Sanitizer::record(StreamId stream) const {
  const std::lock_guard lock(mutex_);
  return checker_.record(stream);
}

void Sanitizer::wait(StreamId on, const Clock& event, const CallRef& call) {
  const std::lock_guard lock(mutex_);
  reportRawAccesses(call);
  if (on == kHost && checker_.isPending(event)) ++stats_.waits;
  rearm(checker_.wait(on, event));
}

void Sanitizer::addRingBytes(int64_t bytes) {
  const std::lock_guard lock(mutex_);
  ringBytes_ += bytes;
  stats_.ringBytes = std::max(stats_.ringBytes, static_cast<uint64_t>(ringBytes_));
}

Report Sanitizer::report() const {
  const std::lock_guard lock(mutex_);
  return {log_.findings(), stats_};
}

Finding Sanitizer::findingAt(size_t position) const {
  const std::lock_guard lock(mutex_);
  return log_.findings().at(position);
}

size_t Sanitizer::pendingRanges() const {
  const std::lock_guard lock(mutex_);
  return checker_.history().size();
}

bool Sanitizer::reportRawAccesses(const CallRef& call) {
  const uint64_t emittedBefore = emitted_;
  for (Finding& finding : std::exchange(deferred_, {})) {
    finding.previousCall = previousCall_;
    finding.later.call = call;
    emit(std::move(finding));
  }
  for (const BufferId buffer : std::vector(toVisit_.begin(), toVisit_.end())) {
    const bool hadExceptions = guards_.at(buffer).endExceptions();
    reportChanges(buffer, call);
    if (hadExceptions) rearm(buffer);
  }
  previousCall_ = call;
  return emitted_ != emittedBefore;
}

std::vector<Finding> Sanitizer::checkRaw(BufferId buffer, Mode mode, Range bytes, GuardKind guard,
                                         const CallRef& call) const {
  const Access raw{buffer, mode, Footprint(bytes.begin, bytes.size()), "raw access", {}};
  std::vector<Finding> findings = checker_.check(kHost, {&raw, 1}, call);
  for (Finding& finding : findings) {
    finding.guard = guard;
    finding.raw = true;
  }
  return findings;
}

void Sanitizer::reportChanges(BufferId buffer, const CallRef& call) {
  // Rewriting a tensor leaves some of its bytes as they were. So the changes within one pending
  // access are one finding, and they stretch its range.
  std::vector<Finding> findings;
  for (const Range bytes : guards_.at(buffer).takeChanges()) {
    const auto stretches = [&](const Finding& finding) {
      return bytes.end <= finding.earlier.range.end;
    };
    const auto open = std::find_if(findings.begin(), findings.end(), stretches);
    if (open != findings.end()) {
      open->overlap.end = open->later.range.end = bytes.end;
      continue;
    }
    for (Finding& finding : checkRaw(buffer, Mode::Write, bytes, GuardKind::Compare, call)) {
      finding.previousCall = previousCall_;
      findings.push_back(std::move(finding));
    }
  }
  for (Finding& finding : findings) emit(std::move(finding));
}

void Sanitizer::onFault(BufferId buffer, uint64_t offset, std::optional<Mode> mode) {
  const bool atFault = rawAccesses_ == RawAccesses::AtFault;
  const auto site =
      std::make_shared<Call>(Call{{}, atFault ? Stack::captureInterrupted() : Stack()});

  const std::lock_guard lock(mutex_);
  const auto found = guards_.find(buffer);
  if (found == guards_.end()) return;
  Guard& guard = found->second;

  // Several threads may have faulted before the first one got here. And the last page runs on
  // past the end of the buffer.
  if (!guard.isExcused(offset) && offset < checker_.freeOf(buffer).footprint.span().end) {
    const Mode seen = mode.value_or(guard.isReadOnly(offset) ? Mode::Write : Mode::Read);
    for (Finding& finding : checkRaw(buffer, seen, {offset, offset + 1}, GuardKind::Trap, site)) {
      guard.excuse(finding.earlier.range);
      if (atFault) {
        emit(std::move(finding));
      } else {
        deferred_.push_back(std::move(finding));
      }
    }
  }
  guard.openPage(offset);
  rearm(buffer);
}

void Sanitizer::rearm(BufferId buffer) {
  const auto found = guards_.find(buffer);
  if (found == guards_.end()) return;
  Guard& guard = found->second;

  const Guard::Coverage before = guard.coverage();
  const History& history = checker_.history();
  guard.arm(history.pendingBytes(buffer, Mode::Read), history.pendingBytes(buffer, Mode::Write),
            options_.compareLimit - (coverage_.compare - before.compare));
  const Guard::Coverage after = guard.coverage();

  coverage_.trap += after.trap - before.trap;
  coverage_.compare += after.compare - before.compare;
  coverage_.unguarded += after.unguarded - before.unguarded;
  stats_.trapBytes = std::max(stats_.trapBytes, coverage_.trap);
  stats_.compareBytes = std::max(stats_.compareBytes, coverage_.compare);
  stats_.unguardedBytes = std::max(stats_.unguardedBytes, coverage_.unguarded);

  if (guard.needsVisit()) {
    toVisit_.insert(buffer);
  } else {
    toVisit_.erase(buffer);
  }
}

void Sanitizer::rearm(std::vector<BufferId> buffers) {
  std::sort(buffers.begin(), buffers.end());
  buffers.erase(std::unique(buffers.begin(), buffers.end()), buffers.end());
  for (const BufferId buffer : buffers) rearm(buffer);
}

void Sanitizer::emit(Finding finding) {
  ++emitted_;
  const size_t position = log_.add(std::move(finding));
  listener_(log_.findings()[position], position);
}

}  // namespace hostfence
