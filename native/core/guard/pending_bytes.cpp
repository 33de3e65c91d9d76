#include "core/guard/pending_bytes.h"

#include <algorithm>
#include <limits>
#include <vector>

namespace hostfence {

void PendingBytes::add(StreamId stream, Tick tick, const ReadsAndWrites& bytes) {
  if (!bytes.reads.empty()) add(stream, tick, Mode::Read, bytes.reads);
  if (!bytes.writes.empty()) add(stream, tick, Mode::Write, bytes.writes);
}

void PendingBytes::add(StreamId stream, Tick tick, Mode mode, const RangeSet& bytes) {
  Claims& claims = claims_[{stream, mode}];
  const auto oneMore = [&](Range /*part*/, Users users) {
    ++users.of(mode);
    return users;
  };
  for (const Range range : bytes) {
    claims.queue.emplace_back(tick, range);
    claims.latest.update(range, [&](Range part, Tick before) {
      if (before == 0) users_.update(part, oneMore);
      return tick;
    });
  }
  // Work that is repeated for ever with no wait must not fill the memory.
  constexpr size_t kSlack = 64;
  if (claims.queue.size() > 2 * claims.latest.runs() + kSlack) claims.dropTakenOver();
}

void PendingBytes::Claims::dropTakenOver() {
  std::deque<std::pair<Tick, Range>> current;
  latest.forEach({0, std::numeric_limits<uint64_t>::max()},
                 [&](Range run, Tick tick) { current.emplace_back(tick, run); });
  std::sort(current.begin(), current.end(),
            [](const auto& a, const auto& b) { return a.first < b.first; });
  queue.swap(current);
}

RangeSet PendingBytes::due(StreamId stream, Tick tick) const {
  std::vector<Range> bytes;
  for (const Mode mode : {Mode::Read, Mode::Write}) {
    const auto found = claims_.find({stream, mode});
    if (found == claims_.end()) continue;
    for (const auto& [submit, range] : found->second.queue) {
      if (submit > tick) break;
      found->second.latest.forEach(range, [&](Range part, Tick latest) {
        if (latest <= tick) bytes.push_back(part);
      });
    }
  }
  return RangeSet(std::move(bytes));
}

void PendingBytes::retire(StreamId stream, Tick tick) {
  for (const Mode mode : {Mode::Read, Mode::Write}) {
    const auto found = claims_.find({stream, mode});
    if (found == claims_.end()) continue;
    const auto oneFewer = [&](Range /*part*/, Users users) {
      if (users.of(mode) > 0) --users.of(mode);
      return users;
    };
    auto& [latest, queue] = found->second;
    for (; !queue.empty() && queue.front().first <= tick; queue.pop_front()) {
      latest.update(queue.front().second, [&](Range part, Tick before) {
        if (before == 0 || before > tick) return before;
        users_.update(part, oneFewer);
        return Tick{0};
      });
    }
    // Steady work on a stream or two keeps its claims, because a new queue allocates twice.
    if (queue.empty() && claims_.size() > 2) claims_.erase(found);
  }
}

ReadsAndWrites PendingBytes::within(const RangeSet& window) const {
  ReadsAndWrites bytes;
  for (const Range range : window) {
    users_.forEach(range, [&](Range part, Users users) {
      if (users.readers > 0) bytes.reads.append(part);
      if (users.writers > 0) bytes.writes.append(part);
    });
  }
  return bytes;
}

}  // namespace hostfence
