#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <list>
#include <mutex>
#include <thread>

#include "attach/capi/callback_slots.h"

namespace hostfence::capi {

// The ring over a program's own memory and events. One thread holds slots at a time, and may hold
// several. Thread-safe. `call` is the exported function's name, for reports.
class CallbackRing {
 public:
  CallbackRing(RingBackend backend, const Options& options)
      : backend_(std::move(backend)), depth_(options.ringDepth), cap_(options.ringCap) {}

  void* acquire(const char* call, uint64_t bytes);
  // Acts on the held slot at `memory`, or with null on every one.
  void fence(const char* call, const void* memory, void* stream, bool releases);
  void sync(const char* call);
  // Calls `unregister` once it is sure to end the ring, which it does even if a wait then fails.
  void destroy(const char* call, const std::function<void()>& unregister);

 private:
  class Turn;

  void continueInChild();
  CallbackSlots& firstNotHeld();
  void* acquireFrom(CallbackSlots& slots, uint64_t bytes);

  RingBackend backend_;
  const size_t depth_;
  const uint64_t cap_;

  std::mutex mutex_;
  std::atomic<std::thread::id> inside_;  // The thread that has `mutex_`.
  std::condition_variable released_;
  std::thread::id holder_;  // Of the slots that are out, if any are.
  bool isDestroyed_ = false;
  // A change of depth means that the process has forked.
  std::atomic<uint64_t> forkDepth_{forkDepth()};
  // The first slot that a thread holds comes from the first of these, and so on. Each of a step's
  // buffers thus has the ring's whole depth, and keeps its size and its addresses.
  std::list<CallbackSlots> buffers_;
};

}  // namespace hostfence::capi
