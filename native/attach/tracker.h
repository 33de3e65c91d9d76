#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>

#include "attach/address_book.h"

namespace hostfence {

class TrackedStream;

// A point in one of the program's streams.
struct TrackedEvent {
  std::shared_ptr<TrackedStream> stream;
  Tick tick = 0;
  Recording recording;  // With checking off the recording is empty.
};

// One of the program's streams. It tells the sanitizer of its order, and itself counts how far the
// host has waited, because the policies need that with checking off too. Thread-safe.
class TrackedStream : public std::enable_shared_from_this<TrackedStream> {
 public:
  TrackedStream(Reporter& reporter, std::string name);
  virtual ~TrackedStream() = default;

  // Call before the device gets the work.
  void submit(Accesses accesses, const CallRef& call, std::vector<Finding>* heldBack = nullptr);
  TrackedEvent record();
  // The same, in the memory of an event that is recorded again.
  void record(TrackedEvent& event);
  void wait(const TrackedEvent& event, const CallRef& call) const;
  // Call once the host has really waited.
  static void waitedOnHost(const TrackedEvent& event, const CallRef& call);
  // Closing is no wait: the stream's work stays pending.
  void close();

  const std::string& name() const { return name_; }
  StreamId id() const { return id_; }
  // Whether the host is known to have waited for all that comes before `event`, which is this
  // stream's.
  bool isSettled(const TrackedEvent& event) const;
  Tick submitted() const { return submitted_; }
  // The checker also credits waits that reach here through other streams, and this does not. That
  // costs a policy a needless wait at worst.
  bool isPending(Tick tick) const { return tick > waited_; }

 protected:
  // Counts the submits up to `tick` as waited for, and does not tell the sanitizer.
  virtual void noteWaited(Tick tick) noexcept;

 private:
  Reporter& reporter_;
  const std::string name_;
  const StreamId id_;
  std::atomic<Tick> submitted_{0};
  std::atomic<Tick> waited_{0};
};

// A program's buffers, streams and events, under the addresses and handles that it knows them by.
// An attachment drives one. Any number of them report to one Reporter, and so have one checker and
// one verdict, while a handle of one attachment can never be taken for another's. Thread-safe.
class Tracker {
 public:
  explicit Tracker(Reporter& reporter) : buffers_(reporter) {}

  RecursiveMutex& mutex() const { return mutex_; }
  AddressBook& buffers() { return buffers_; }

  void addStream(const void* handle, std::shared_ptr<TrackedStream> stream) {
    const std::lock_guard lock(mutex_);
    streams_[handle] = std::move(stream);
  }
  // Returns null for a handle that names no stream.
  std::shared_ptr<TrackedStream> streamAt(const void* handle) const {
    const std::lock_guard lock(mutex_);
    TrackedStream* stream = borrowStream(handle);
    return stream ? stream->shared_from_this() : nullptr;
  }
  void forgetStream(const void* handle) {
    const std::lock_guard lock(mutex_);
    streams_.erase(handle);
  }
  // Gives the first stream for which `matches` holds, or null.
  template <typename Matches>
  std::shared_ptr<TrackedStream> findStream(Matches matches) const {
    const std::lock_guard lock(mutex_);
    for (const auto& [handle, stream] : streams_) {
      if (matches(*stream)) return stream;
    }
    return nullptr;
  }

  void setEvent(const void* handle, TrackedEvent event) {
    const std::lock_guard lock(mutex_);
    events_[handle] = std::move(event);
  }
  // Gives the event's latest recording, if it has one.
  std::optional<TrackedEvent> eventAt(const void* handle) {
    const std::lock_guard lock(mutex_);
    const TrackedEvent* event = borrowEvent(handle);
    return event ? std::optional(*event) : std::nullopt;
  }
  void forgetEvent(const void* handle) {
    const std::lock_guard lock(mutex_);
    events_.erase(handle);
  }

  // These two copy nothing. The caller holds the mutex for as long as it uses the result.
  TrackedStream* borrowStream(const void* handle) const {
    const auto found = streams_.find(handle);
    return found == streams_.end() ? nullptr : found->second.get();
  }
  TrackedEvent* borrowEvent(const void* handle) {
    const auto found = events_.find(handle);
    return found == events_.end() ? nullptr : &found->second;
  }

 private:
  mutable RecursiveMutex mutex_;
  AddressBook buffers_;
  std::unordered_map<const void*, std::shared_ptr<TrackedStream>> streams_;
  std::unordered_map<const void*, TrackedEvent> events_;
};

}  // namespace hostfence
