#include "core/replay.h"

#include <stdexcept>
#include <utility>

namespace hostfence {

void Replay::startTrace(std::string file) {
  file_ = std::move(file);
  checker_ = Checker();
  busy_.clear();
  events_.clear();
}

void Replay::access(StreamId on, std::span<const Access> accesses, const Notes& notes) {
  for (Finding& finding : checker_.check(on, accesses, notes.call)) {
    for (const auto& [buffer, guard] : notes.guards) {
      if (buffer == finding.bufferId) finding.guard = guard;
    }
    finding.raw = notes.raw;
    finding.previousCall = notes.previousCall;
    finding.trace = file_;
    log_.add(std::move(finding));
  }
  if (notes.refused) return;
  checker_.commit(on, accesses, notes.call);
  if (on == kHost) return;

  ++stats_.submits;
  if (!busy_.insert(on).second || busy_.size() <= kMostBusyStreams) return;
  std::erase_if(busy_, [&](StreamId stream) { return !checker_.hasPendingWork(stream); });
  if (busy_.size() > kMostBusyStreams) {
    throw std::invalid_argument(
        "more than 4096 streams have work that the host has not waited for");
  }
}

void Replay::record(const std::string& event, StreamId on) {
  // All streams' later work follows the host anyway.
  if (on == kHost) {
    events_.erase(event);
  } else {
    checker_.record(on, events_[event]);
  }
  if (events_.size() < sweepAt_) return;
  // A trace may name each event anew. One that is no longer pending orders nothing, just like one
  // that was never recorded.
  std::erase_if(events_, [&](const auto& named) { return !checker_.isPending(named.second); });
  sweepAt_ = 2 * events_.size() + 1024;
}

void Replay::wait(StreamId on, const std::string& event) {
  if (const auto found = events_.find(event); found != events_.end()) wait(on, found->second);
}

void Replay::wait(StreamId on, const Clock& event) {
  if (on == kHost && checker_.isPending(event)) ++stats_.waits;
  checker_.wait(on, event);
}

void Replay::syncAll() {
  for (const StreamId stream : std::exchange(busy_, {})) {
    if (checker_.hasPendingWork(stream)) sync(stream);
  }
}

}  // namespace hostfence
