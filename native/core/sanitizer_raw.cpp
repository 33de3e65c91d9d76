// The part of Sanitizer that turns what the guards see into findings.

#include <algorithm>
#include <utility>

#include "core/sanitizer.h"

namespace hostfence {
namespace {

// A step costs two signals, and a busy loop beside a pending range could take millions. So steps
// come from an allowance that each call tops up. It is counted, not timed, so that verdicts repeat.
constexpr uint64_t kMostSteps = 65536;
constexpr uint64_t kStepsACall = 64;

}  // namespace

void Sanitizer::reportRawAccesses(const CallRef& call, bool mustSweep) {
  stepsTaken_ -= std::min(stepsTaken_, kStepsACall);
  if (!deferred_.empty()) reportTrapped(call);
  const bool sweeps = ofGuards_.budget.startCall(call, mustSweep);
  while (!ofGuards_.withExceptions.empty()) {
    const BufferId buffer = *ofGuards_.withExceptions.begin();
    reportChanges(buffer, call,
                  [&](const auto& onChange) { guards_.at(buffer).endExceptions(onChange); });
  }
  if (!sweeps) return;
  for (const BufferId buffer : ofGuards_.comparing)
    compare(buffer, RangeSet(Range{0, guards_.at(buffer).size()}), call);
}

Sanitizer::RawAccess Sanitizer::checkRaw(BufferId buffer, Mode mode, const Footprint& bytes,
                                         GuardKind guard) {
  RawAccess raw{{buffer, mode, bytes, "raw access", {}}, {}};
  raw.findings = checker_.check(kHost, {&raw.access, 1}, nullptr);
  hostFunctions_.attribute(raw.findings, guard);
  for (Finding& finding : raw.findings) {
    finding.guard = guard;
    finding.raw = true;
  }
  return raw;
}

void Sanitizer::reportRaw(RawAccess raw, const CallRef& call, const CallRef& previousCall) {
  if (raw.findings.empty()) return;
  // A trace has no place for a host function's access, which comes after work that follows it.
  const bool isTraced = trace_ && raw.findings.front().later.onHost;
  const uint64_t line = isTraced ? trace_->nextLine() : 0;
  if (isTraced)
    trace_->access(kHost, {&raw.access, 1}, *call, {raw.findings, false, true, previousCall});
  for (Finding& finding : raw.findings) {
    finding.later.call = call;
    finding.later.line = line;
    finding.previousCall = previousCall;
    emit(std::move(finding), isTraced);
  }
}

template <typename Look>
void Sanitizer::reportChanges(BufferId buffer, const CallRef& call, Look look) {
  struct Write {
    Range bytes;
    CallRef after;
    bool isApproximate;
  };
  const auto check = [&](Range bytes, bool isApproximate = false) {
    const Footprint exact(bytes.begin, bytes.size());
    return checkRaw(buffer, Mode::Write, isApproximate ? exact.blurred() : exact,
                    GuardKind::Compare);
  };
  // Rewriting a tensor leaves some of its bytes as they were. So the changes within one pending
  // access count as one write.
  std::vector<Write> writes;
  uint64_t reach = 0;
  look([&](const CompareGuard::Change& change) {
    witness_.onSuspicion();
    const auto& [bytes, after, isApproximate] = change;
    if (!writes.empty() && (bytes.end <= reach || bytes.begin == writes.back().bytes.end)) {
      writes.back().bytes.end = bytes.end;
      writes.back().isApproximate = writes.back().isApproximate || isApproximate;
    } else {
      writes.push_back({bytes, after, isApproximate});
    }
    if (bytes.end <= reach) return;
    for (const Finding& finding : check(bytes).findings)
      reach = std::max(reach, finding.earlier.range.end);
  });
  for (const Write& write : writes) {
    reportRaw(check(write.bytes, write.isApproximate), call, write.after);
  }
}

void Sanitizer::compare(BufferId buffer, const RangeSet& window, const CallRef& call) {
  reportChanges(buffer, call,
                [&](const auto& onChange) { guards_.at(buffer).compare(window, onChange); });
}

// Returns whether the hit races.
bool Sanitizer::checkHit(BufferId buffer, Guard& guard, const Mapping::Hit& hit) {
  const uint64_t offset = hit.bytes.begin;
  // The last page runs on past the end of the buffer.
  const Range bytes{offset, std::min(hit.bytes.end, guard.size())};
  if (bytes.empty() || isRunningKernel) return false;
  const Mode seen = hit.mode ? *hit.mode : guard.isReadOnly(offset) ? Mode::Write : Mode::Read;
  RawAccess raw = checkRaw(buffer, seen, Footprint(offset, bytes.size()), GuardKind::Trap);
  if (raw.findings.empty()) return false;

  for (const Finding& finding : raw.findings) guard.excuse(finding.earlier.range);
  if (rawAccesses_ == RawAccesses::AtNextCall) {
    deferred_.push_back(std::move(raw));
  } else if (hit.systemCall) {
    reportRaw(std::move(raw), captureCall(hit.systemCall), nullptr);
  } else {
    reportRaw(std::move(raw), std::make_shared<Call>(Call{{}, Stack::captureInterrupted()}),
              nullptr);
  }
  return true;
}

Mapping::Passage Sanitizer::onHit(BufferId buffer, const Mapping::Hit& hit) noexcept {
  using Passage = Mapping::Passage;
  try {
    const Inquiry inquiry(*this);
    Guard* const found = guards_.find(buffer);
    if (!found) return Passage::Open;
    Guard& guard = *found;
    const uint64_t offset = hit.bytes.begin;
    if (hit.systemCall) {
      checkHit(buffer, guard, hit);
      return Passage::Open;
    }

    // Several threads may have faulted before the first one got here.
    const bool races = guard.isExcused(offset) || checkHit(buffer, guard, hit);
    if (!races && !isRunningKernel && hit.canStep && stepsTaken_ < kMostSteps) {
      ++stepsTaken_;
      guard.alsoCompare(offset);
      return Passage::Step;
    }
    guard.openPage(offset);
    return Passage::Open;
  } catch (...) {
    witness_.onDropped(hit.systemCall ? hit.systemCall : "a raw access", nullptr);
    return Passage::Force;
  }
}

}  // namespace hostfence
