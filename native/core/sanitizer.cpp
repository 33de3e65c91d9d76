#include "core/sanitizer.h"

#include <algorithm>
#include <map>
#include <utility>

#include "core/report/suppressions.h"

namespace hostfence {
namespace {

constinit thread_local uint64_t racesMet = 0;

}  // namespace

Sanitizer::Sanitizer(const Options& options, RawAccesses rawAccesses, Witness& witness)
    : options_(options),
      rawAccesses_(rawAccesses),
      witness_(witness),
      rules_(suppressionsFor(options)),
      ofGuards_(options.compareLimit),
      log_(rules_) {
  checker_.setOnConflict([](void* own) { static_cast<Witness*>(own)->onSuspicion(); }, &witness);
  // The processes of one run come and go, and none may replace the trace of another.
  if (!options.trace.empty())
    trace_.emplace(TraceFile(options.trace, !options.reportDir.empty()), options.followsRuntime());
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
    mapping->setListener([self = weak_from_this(), buffer](const Mapping::Hit& hit) {
      // A sanitizer on its way out opens every page, so the access only has to be retried.
      const auto sanitizer = self.lock();
      return sanitizer ? sanitizer->onHit(buffer, hit) : Mapping::Passage::Open;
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
  guards_.erase(buffer);
  if (options_.guard == GuardKind::None) source = nullptr;
  const uint64_t size = checker_.freeOf(buffer).footprint.span().end;
  Guard& guard = guards_.emplace(buffer, buffer, size, trappable, std::move(source), ofGuards_);
  checker_.history().forEachRecord(buffer, [&](StreamId stream, const Record& record) {
    ReadsAndWrites bytes;
    (record.access.mode == Mode::Read ? bytes.reads : bytes.writes) =
        record.access.footprint.bytes();
    guard.addWork(stream, record.tick, bytes);
  });
}

void Sanitizer::unguard(BufferId buffer) {
  const std::lock_guard lock(mutex_);
  guards_.erase(buffer);
}

void Sanitizer::forgetBuffer(BufferId buffer) {
  const std::lock_guard lock(mutex_);
  checker_.forgetBuffer(buffer);
  advisor_.forget(buffer);
  guards_.erase(buffer);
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

void Sanitizer::lookEverywhere(const CallRef& call) {
  const Inquiry inquiry(*this);
  reportRawAccesses(call, true);
}

void Sanitizer::reportTrapped(const CallRef& call) {
  const Inquiry inquiry(*this);
  for (RawAccess& raw : std::exchange(deferred_, {}))
    reportRaw(std::move(raw), call, ofGuards_.budget.call());
}

bool Sanitizer::access(StreamId on, Accesses accesses, const CallRef& call,
                       std::vector<Finding>* heldBack) {
  const Inquiry inquiry(*this);
  const uint64_t emittedBefore = emitted_;
  reportRawAccesses(call);
  // Bytes that are written or freed stop being compared.
  for (const Access& access : ofGuards_.budget.skippedSweep() ? accesses : Accesses()) {
    const Guard* guard = access.mode == Mode::Read ? nullptr : guards_.find(access.buffer);
    if (guard && guard->isComparing()) compare(access.buffer, access.footprint.bytes(), call);
  }
  if (emitted_ != emittedBefore && !options_.keepGoing) return false;

  if (trace_) checker_.setLine(trace_->nextLine());
  std::vector<Finding> findings = checker_.check(on, accesses, call);
  bool refused = false;
  for (Finding& finding : findings) {
    if (const Guard* guard = guards_.find(finding.bufferId)) finding.guard = guard->kind();
    refused = refused || (!options_.keepGoing && !log_.isSuppressed(finding));
  }
  // First, because a finding may end the process.
  if (heldBack && !findings.empty()) {
    // The trace gets the submit without its accesses, or checking it would find the race twice.
    if (trace_) trace_->access(on, {}, *call, {});
    heldBack->insert(heldBack->end(), findings.begin(), findings.end());
  } else {
    if (trace_) trace_->access(on, accesses, *call, {findings, refused, false, nullptr});
    for (const Finding& finding : findings) emit(finding);
    if (refused) return false;
  }
  const Tick tick = checker_.commit(on, accesses, call);

  if (on == kHost) {
    // The caller now makes the access that it declared, which the guards must not report again.
    for (const Finding& finding : findings) {
      Guard* guard = guards_.find(finding.bufferId);
      if (guard && finding.later.mode != Mode::Free) guard->excuse(finding.later.range);
    }
  } else {
    ++stats_.submits;
    guardSubmit(on, tick, accesses);
  }
  return true;
}

void Sanitizer::guardSubmit(StreamId stream, Tick tick, Accesses accesses) {
  if (guards_.empty()) return;
  struct Pieces {
    std::vector<Range> reads;
    std::vector<Range> writes;
  };
  std::map<BufferId, Pieces> guarded;
  const auto take = [&](const Access& access) {
    if (access.mode == Mode::Free) guards_.at(access.buffer).markFreed();
    Pieces& pieces = guarded[access.buffer];
    access.footprint.appendPieces(access.mode == Mode::Read ? pieces.reads : pieces.writes);
  };
  if (const BatchRef* batch = accesses.batch()) {
    for (const AccessBatch::Group& group : (*batch)->groups()) {
      if (!guards_.find(group.buffer)) continue;
      for (const size_t member : group.members) take(accesses[member]);
    }
  } else {
    for (const Access& access : accesses) {
      if (guards_.find(access.buffer)) take(access);
    }
  }
  for (auto& [buffer, pieces] : guarded) {
    guards_.at(buffer).addWork(
        stream, tick, {RangeSet(std::move(pieces.reads)), RangeSet(std::move(pieces.writes))});
  }
}

bool Sanitizer::free(BufferId buffer, const CallRef& call) {
  const std::lock_guard lock(mutex_);
  const Access freeing = checker_.freeOf(buffer);
  if (!access(kHost, {&freeing, 1}, call)) return false;
  if (Guard* guard = guards_.find(buffer)) guard->markFreed();
  return true;
}

void Sanitizer::declare(Finding finding) {
  const Inquiry inquiry(*this);
  witness_.onSuspicion();
  emit(std::move(finding), false);
}

uint64_t Sanitizer::racesOnThisThread() { return racesMet; }

void Sanitizer::expectHostFunction() {
  const std::lock_guard lock(mutex_);
  hostFunctions_.expect();
}

void Sanitizer::beginHostFunction(HostFunctions::Running& function, const CallRef& call) {
  const Inquiry inquiry(*this);
  reportRawAccesses(call, true);  // The changes so far are the host's.
  hostFunctions_.begin(function);
}

void Sanitizer::endHostFunction(const HostFunctions::Running& function, const CallRef& call) {
  const Inquiry inquiry(*this);
  try {
    reportRawAccesses(call, true);
  } catch (...) {
    hostFunctions_.end(function);
    throw;
  }
  hostFunctions_.end(function);
}

void Sanitizer::record(StreamId stream, Recording& event) {
  const std::lock_guard lock(mutex_);
  checker_.record(stream, event.clock);
  event.event = trace_ ? trace_->record(stream) : 0;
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
  const std::vector<Due> due = counts ? guardsDueAt(event.clock) : std::vector<Due>();
  // A change can be checked only while the checker still knows the work that it races with.
  for (const auto& [buffer, entry] : due) {
    const Guard& guard = guards_.at(buffer);
    if (ofGuards_.budget.skippedSweep() && guard.isComparing())
      compare(buffer, guard.due(entry.stream, entry.tick), call);
  }
  checker_.wait(on, event.clock);
  if (on != kHost) hostFunctions_.noteWait(checker_, on);
  for (const auto& [buffer, entry] : due) guards_.at(buffer).retire(entry.stream, entry.tick);
  if (trace_) trace_->wait(on, event.event);
  return counts;
}

std::vector<Sanitizer::Due> Sanitizer::guardsDueAt(const Clock& event) {
  std::vector<Due> due;
  if (guards_.empty()) return due;
  event.allOver([&](Clock::Entry entry) {
    checker_.history().forEachDue(entry.stream, entry.tick, [&](BufferId buffer) {
      if (guards_.find(buffer)) due.push_back({buffer, entry});
    });
    return true;
  });
  return due;
}

void Sanitizer::addRingBytes(int64_t bytes) {
  const std::lock_guard lock(mutex_);
  ringBytes_ += bytes;
  stats_.ringBytes = std::max(stats_.ringBytes, static_cast<uint64_t>(ringBytes_));
}

Report Sanitizer::report() const {
  const std::lock_guard lock(mutex_);
  Stats stats = stats_;
  stats.trapBytes = ofGuards_.peak.trap;
  stats.compareBytes = ofGuards_.peak.compare;
  stats.unguardedBytes = ofGuards_.peak.unguarded;
  stats.unseenDownloadBytes = ofGuards_.peak.unseenReads;
  return {log_.findings(), stats, log_.suppressions(), trace_ ? trace_->path() : ""};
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

void Sanitizer::emit(Finding finding, bool isTraced) {
  ++racesMet;
  if (trace_ && isTraced) {
    finding.trace = trace_->path();
  } else {
    finding.earlier.line = finding.later.line = 0;
  }
  advisor_.annotate(finding, guards_.find(finding.bufferId) != nullptr);
  const std::optional<size_t> position = log_.add(std::move(finding));
  if (!position) return;
  ++emitted_;
  witness_.onFinding(log_.findings()[*position], *position);
}

}  // namespace hostfence
