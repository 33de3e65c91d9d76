#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "base/id_map.h"
#include "core/check/finding.h"
#include "core/check/history.h"

namespace hostfence {

// Happens-before over the host and any number of streams. It sees the order of calls and nothing
// else: no memory, no device, no time. Not thread-safe; Sanitizer holds the lock.
//
// Work on a stream follows all that the host had done or waited for when it was submitted. So a
// host access can only be the later side of a race and is never stored, and a stream access that
// the host has waited for can race with nothing and is forgotten.
//
// An unknown id or a range outside its buffer throws std::invalid_argument.
class Checker {
 public:
  BufferId addBuffer(std::string name, uint64_t size);
  // Ends all knowledge of a buffer. Until then, a freed one still gives use-after-free findings.
  void forgetBuffer(BufferId buffer);
  // The access that frees `buffer`, to be checked and committed like any other.
  Access freeOf(BufferId buffer) const;

  StreamId addStream(std::string name);
  // Closing is not waiting: the stream's accesses stay pending.
  void closeStream(StreamId stream);

  // Returns the races that these accesses would have if `on` made them now.
  std::vector<Finding> check(StreamId on, Accesses accesses, const CallRef& call);
  // The same, one finding at a time, for a caller that cannot hold them all.
  void check(StreamId on, Accesses accesses, const CallRef& call,
             const std::function<void(Finding)>& take);
  // `check` calls `hook(state)` as soon as it knows of a finding, before it allocates anything for
  // that finding. It may call it several times. The search itself allocates only to index many
  // pending ranges.
  void setOnConflict(void (*hook)(void*), void* state) { onConflict_ = {hook, state}; }
  // Makes checked accesses happen. On a stream they form one submit, whose tick it returns.
  Tick commit(StreamId on, Accesses accesses, const CallRef& call);

  // Returns the clock of an event that is recorded on `stream` now.
  Clock record(StreamId stream) const;
  // The same, in the memory of an event that is recorded again.
  void record(StreamId stream, Clock& event) const;
  // Orders all that `on` does from now after `event`.
  void wait(StreamId on, const Clock& event);
  // Whether the host has yet to wait for some of the work before `event`.
  bool isPending(const Clock& event) const;
  bool hasPendingWork(StreamId stream) const {
    return !isRetired({stream, streamAt(stream).submitted});
  }

  // Sets the line of the trace that has the accesses that follow. A finding gives the lines of both
  // of its sides.
  void setLine(uint64_t line) { line_ = line; }

  History& history() { return history_; }

 private:
  struct Buffer {
    Label name;
    uint64_t size = 0;
    std::optional<Side> freedBy;
  };

  struct Stream {
    std::string name;
    Tick submitted = 0;
    Tick retired = 0;  // The host's clock entry for this stream.
    Clock after;       // The other streams' work that this one has waited for.
    bool closed = false;
  };

  template <typename Take>
  void findRaces(StreamId on, Accesses accesses, const CallRef& call, const Take& take);
  const Buffer& bufferAt(BufferId id) const;
  const Stream& streamAt(StreamId id) const;
  Stream& streamAt(StreamId id) { return const_cast<Stream&>(std::as_const(*this).streamAt(id)); }
  void dropStream(StreamId id);
  void retire(Clock::Entry entry);
  bool isRetired(Clock::Entry entry) const;
  Tick orderedThrough(StreamId on, StreamId other) const;
  Side sideOf(StreamId on, const Access& access, const CallRef& call, uint64_t line) const;

  IdMap<BufferId, Buffer> buffers_;
  IdMap<StreamId, Stream> streams_;  // A closed stream leaves once it is retired.
  History history_;
  ConflictHook onConflict_;
  uint64_t lastBuffer_ = 0;
  uint32_t lastStream_ = 0;
  uint64_t line_ = 0;
};

}  // namespace hostfence
