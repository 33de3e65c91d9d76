#pragma once

#include <atomic>
#include <chrono>
#include <deque>
#include <functional>
#include <memory>

#include "attach/runtime/model/streams.h"
#include "attach/runtime/model/tally.h"

namespace hostfence::runtime {

// A function of the program's that runs in a stream's order. A graph submits one many times, and
// those runs come in the order of their submits. Thread-safe.
class HostFunction : public std::enable_shared_from_this<HostFunction> {
 public:
  HostFunction(Reporter& reporter, std::atomic<uint64_t>& unfinished, std::function<void()> body)
      : reporter_(reporter), unfinished_(unfinished), body_(std::move(body)) {}

  // Call after each submit of it has been declared, and before a device can run that.
  void expect(RuntimeStream& stream, const CallRef& call);
  void run();

 private:
  struct Submit {
    TrackedEvent position;
    CallRef call;
    std::shared_ptr<HostFunction> self;  // A real runtime holds only a plain pointer.
  };

  Reporter& reporter_;
  std::atomic<uint64_t>& unfinished_;
  const std::function<void()> body_;
  Mutex mutex_;
  std::deque<Submit> submits_;
};

// Under late timing work runs only when the host waits for it. A host may instead wait for a host
// function's own signal, which the runtime cannot see. So when the host has submitted nothing for a
// while, this lets the oldest such function run. Thread-safe.
class IdleWatch {
 public:
  explicit IdleWatch(Tally& tally) : tally_(tally) {}

  // `end` is the fence after a host function.
  void add(std::shared_ptr<VirtualFence> end);
  void noteSubmit() { submits_.fetch_add(1, std::memory_order_relaxed); }

 private:
  using Time = std::chrono::steady_clock;

  void watch();

  Tally& tally_;
  std::atomic<uint64_t> submits_{0};
  Mutex mutex_;
  std::deque<std::shared_ptr<VirtualFence>> held_;
  std::optional<uint64_t> watchingAtForkDepth_;  // A forked child has no watching thread.
  Time::duration patience_ = std::chrono::seconds(1);
};

}  // namespace hostfence::runtime
