#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

namespace hostfence {

// Streams are numbered from 1, and a number is never reused.
enum class StreamId : uint32_t {};
inline constexpr StreamId kHost{0};

// A stream's submits are numbered from 1. Tick 0 is the time before the first.
using Tick = uint64_t;

// How much of each stream's work is known to precede some point. It is sparse, because thousands
// of streams may come and go while each one meets only a few others.
class Clock {
 public:
  struct Entry {
    StreamId stream;
    Tick tick;
  };

  Tick at(StreamId stream) const {
    const auto found = std::lower_bound(begin(), end(), Entry{stream, 0}, isBefore);
    return found != end() && found->stream == stream ? found->tick : 0;
  }

  // Never moves an entry back.
  void advance(StreamId stream, Tick tick) {
    const auto found =
        std::lower_bound(entries_.begin(), entries_.end(), Entry{stream, 0}, isBefore);
    if (found == entries_.end()) {
      entries_.push_back({stream, tick});
    } else if (found->stream != stream) {
      entries_.insert(found, {stream, tick});
    } else {
      found->tick = std::max(found->tick, tick);
    }
  }

  // Becomes a copy of `other` that is advanced, for one allocation at most.
  void assign(const Clock& other, StreamId stream, Tick tick) {
    entries_.reserve(other.entries_.size() + 1);
    entries_ = other.entries_;
    advance(stream, tick);
  }

  void join(const Clock& other) {
    for (const Entry& entry : other) advance(entry.stream, entry.tick);
  }

  template <typename Predicate>
  void dropIf(Predicate predicate) {
    std::erase_if(entries_, predicate);
  }

  std::vector<Entry>::const_iterator begin() const { return entries_.begin(); }
  std::vector<Entry>::const_iterator end() const { return entries_.end(); }

 private:
  static bool isBefore(Entry a, Entry b) { return a.stream < b.stream; }

  std::vector<Entry> entries_;  // In order of stream.
};

}  // namespace hostfence
