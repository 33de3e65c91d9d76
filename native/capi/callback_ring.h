#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

#include "capi/context.h"
#include "core/ring.h"

namespace hostfence::capi {

// The ring over a program's own memory and events. One slot is out at a time. Thread-safe. `call`
// is the exported function's name, for reports.
class CallbackRing final : private Ring::Slots {
 public:
  // `context` is null with checking off.
  CallbackRing(std::shared_ptr<Context> context, const hostfence_ring_callbacks& callbacks,
               void* user, const Options& options);

  void* acquire(const char* call, uint64_t bytes);
  void fence(const char* call, void* stream, bool releases);
  void sync(const char* call);
  // Calls `unregister` once it is sure to end the ring, which it does even if a wait then fails.
  void destroy(const char* call, const std::function<void()>& unregister);

 private:
  struct Fence {
    void* event = nullptr;
    Recording recording;
  };

  struct Slot {
    void* memory = nullptr;
    uint64_t size = 0;
    bool isDeclaredHere = false;
    // Work that may use it has no fence, so nothing can ever say that it is done.
    bool isLost = false;
    std::vector<Fence> fences;  // The first `pending` are in use, and the rest are spare.
    size_t pending = 0;
  };

  class Turn;

  bool isPending(size_t slot) const override {
    return slots_[slot].pending > 0 || slots_[slot].isLost;
  }
  void wait(size_t slot) override;
  bool allocate(size_t slot, uint64_t bytes) override;
  void release(size_t slot) override;

  template <typename Body>
  void declare(Body body) {
    if (context_) context_->run(call_, body);
  }

  const std::shared_ptr<Context> context_;
  const hostfence_ring_callbacks callbacks_;
  void* const user_;
  const uint64_t cap_;

  std::mutex mutex_;
  std::atomic<std::thread::id> inside_;  // The thread that has `mutex_`.
  const char* call_ = "";
  std::condition_variable released_;
  std::thread::id holder_;  // Of the slot that is out, if one is.
  size_t held_ = 0;
  bool isDestroyed_ = false;
  std::vector<Slot> slots_;
  Ring ring_;
};

}  // namespace hostfence::capi
