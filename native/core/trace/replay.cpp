#include "core/trace/replay.h"

#include <algorithm>
#include <stdexcept>
#include <string_view>
#include <utility>

namespace hostfence {
namespace {

// As a report may write it: JSON, HTML and the terminal each have escapes of up to six bytes.
size_t textBytesOf(std::string_view text) {
  const auto mayBeEscaped = [](unsigned char byte) {
    return byte < ' ' || byte > '~' || byte == '"' || byte == '\'' || byte == '&' || byte == '<' ||
           byte == '>' || byte == '\\';
  };
  return text.size() + 5 * static_cast<size_t>(std::ranges::count_if(text, mayBeEscaped));
}

size_t textBytesOf(const CallRef& call) {
  constexpr size_t kAroundAFrame = 32;
  if (!call) return 0;
  size_t bytes = textBytesOf(call->name);
  for (const std::string& frame : call->stack.describe())
    bytes += kAroundAFrame + textBytesOf(frame);
  return bytes;
}

size_t textBytesOf(const Finding& finding) {
  size_t bytes = textBytesOf(finding.buffer) + textBytesOf(finding.previousCall);
  for (const Side* side : {&finding.earlier, &finding.later}) {
    bytes += textBytesOf(side->on) + textBytesOf(side->label) + textBytesOf(side->op) +
             textBytesOf(side->tensor) + textBytesOf(side->call);
  }
  return bytes;
}

}  // namespace

void Replay::startTrace(std::string file) {
  file_ = std::move(file);
  checker_ = Checker();
  checker_.history().effort() = Effort(kStepsATrace);
  busy_.clear();
  events_.clear();
}

void Replay::access(StreamId on, std::span<const Access> accesses, const Notes& notes) {
  checker_.history().effort().allow(kStepsARange * accesses.size());
  try {
    checker_.check(on, accesses, notes.call,
                   [&](Finding finding) { add(std::move(finding), notes); });
  } catch (const Effort::Exhausted&) {
    isFull_ = !log_.findings().empty();
    if (isFull_) return;
    throw std::invalid_argument(
        "the trace is too costly to check: its ranges take over 4096 comparisons each with the "
        "pending ones");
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

void Replay::add(Finding finding, const Notes& notes) {
  if (isFull_) throw Effort::Exhausted();
  const auto guard = notes.guards.find(finding.bufferId);
  if (guard != notes.guards.end()) finding.guard = guard->second;
  finding.raw = notes.raw;
  finding.previousCall = notes.previousCall;
  finding.trace = file_;

  const size_t bytes = textBytesOf(finding);
  const size_t known = log_.findings().size();
  log_.add(std::move(finding));
  if (log_.findings().size() > known) findingBytes_ += bytes;
  isFull_ = log_.findings().size() >= mostFindings_ || findingBytes_ > kMostFindingBytes;
  // A repeat or a suppressed race adds nothing to the report, but its text is copied and compared.
  checker_.history().effort().spend(64 + bytes / 16);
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
  if (TickTree::totalBytes() <= kMostClockBytes) return;
  throw std::invalid_argument(
      "the order among the pending events takes over 256 MiB: too many of them each follow "
      "different work of thousands of streams");
}

void Replay::syncAll() {
  for (const StreamId stream : std::exchange(busy_, {})) {
    if (checker_.hasPendingWork(stream)) sync(stream);
  }
}

}  // namespace hostfence
