#pragma once

#include <atomic>
#include <memory>
#include <span>
#include <type_traits>
#include <vector>

#include "attach/capi/entry.h"
#include "attach/tracker.h"
#include "platform/fork.h"
#include "process/reporter.h"

namespace hostfence::capi {

// A C program's declarations, validated and passed on to a tracker. A context exists only while
// checking is on. The methods after `run` are for its body, and throw std::invalid_argument.
class Context {
 public:
  // Makes the process's default context.
  Context();
  Context(Options options, hostfence_on_finding callback, void* user);

  // Runs `body(call)` under the lock as the function `name`, and then delivers findings. If
  // the body throws, the call counts as dropped. A body that takes no call is spared its stack.
  template <typename Body>
  hostfence_status run(const char* name, Body body) {
    constexpr bool kTakesCall = std::is_invocable_v<Body, const CallRef&>;
    const CallRef call = kTakesCall ? reporter_.call(name) : nullptr;
    std::unique_lock lock(tracker_.mutex());
    try {
      if constexpr (kTakesCall) {
        body(call);
      } else {
        body();
      }
    } catch (...) {
      reporter_.onDropped(name, kTakesCall ? call : reporter_.call(name));
      deliverFindings(std::move(lock));
      throw;
    }
    if (!hasFindings_.load(std::memory_order_acquire)) return HOSTFENCE_OK;
    return deliverFindings(std::move(lock));
  }

  Reporter& reporter() const { return reporter_; }
  Sanitizer& sanitizer() const { return *reporter_.sanitizer(); }
  bool isDefault() const { return !owned_; }

  void declareBuffer(const void* base, uint64_t size, hostfence_memory memory, std::string name,
                     std::shared_ptr<Mapping> mapping = nullptr);
  bool hasLiveBuffer(const void* address);
  void guardBuffer(const void* base, GuardKind guard, const CallRef& call);
  void free(const void* base, const CallRef& call);

  void declareStream(const void* stream, const std::string& name);
  void closeStream(const void* stream);
  void access(const void* on, std::span<const hostfence_range> ranges, std::string_view op,
              const CallRef& call);
  void record(const void* event, const void* stream);
  TrackedEvent record(const void* stream) { return streamAt(stream).record(); }
  void wait(const void* on, const void* event, const CallRef& call);
  void forgetEvent(const void* event) { tracker_.forgetEvent(event); }
  void syncAll(const CallRef& call);

 private:
  std::unique_ptr<Reporter> makeReporter(Options options);
  AddressBook::Place placeOf(const void* address);
  TrackedBuffer& bufferStartingAt(const void* base);
  TrackedStream& streamAt(const void* stream) const;
  void addAccess(const hostfence_range& range, std::string_view op);
  // Takes the findings under the tracker's lock, and gives that up before it calls the program.
  hostfence_status deliverFindings(std::unique_lock<RecursiveMutex> lock);

  const hostfence_on_finding callback_ = nullptr;
  void* const user_ = nullptr;
  // A trap adds to these from a signal handler, outside the tracker's mutex.
  Mutex findingsMutex_;
  std::vector<Finding> findings_;
  std::atomic<bool> hasFindings_{false};
  ReusedAccesses accesses_;  // The tracker's mutex guards this list.

  const std::unique_ptr<Reporter> owned_;
  Reporter& reporter_;
  Tracker tracker_{reporter_};
  std::vector<TrackedEvent> closedStreams_;  // A wait on the whole device includes their last work.
};

using Contexts = Handles<hostfence_context, Context>;

}  // namespace hostfence::capi
