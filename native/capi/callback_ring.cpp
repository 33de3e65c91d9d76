#include "capi/callback_ring.h"

#include <algorithm>
#include <exception>
#include <new>
#include <utility>

namespace hostfence::capi {

// One call's hold on the ring.
class CallbackRing::Turn {
 public:
  Turn(CallbackRing& ring, const char* call, bool needsSlot = false) : ring_(ring) {
    const std::thread::id self = std::this_thread::get_id();
    require(ring.inside_ != self, "a callback must not call its own ring");
    lock_ = std::unique_lock(ring.mutex_);
    if (needsSlot) {
      require(ring.holder_ != self, "this thread has yet to release the slot that it acquired");
      ring.released_.wait(lock_, [&] { return ring.holder_ == std::thread::id(); });
    }
    require(!ring.isDestroyed_, "the ring is destroyed");
    ring.inside_ = self;
    ring.call_ = call;
  }
  ~Turn() { ring_.inside_ = std::thread::id(); }
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;

 private:
  CallbackRing& ring_;
  std::unique_lock<std::mutex> lock_;
};

CallbackRing::CallbackRing(std::shared_ptr<Context> context,
                           const hostfence_ring_callbacks& callbacks, void* user,
                           const Options& options)
    : context_(std::move(context)),
      callbacks_(callbacks),
      user_(user),
      cap_(options.ringCap),
      slots_(options.ringDepth),
      ring_(*this, slots_.size(), cap_) {}

void* CallbackRing::acquire(const char* call, uint64_t bytes) {
  const Turn turn(*this, call, true);
  if (bytes > uint64_t{1} << 62) throw std::bad_alloc();
  bytes = std::max<uint64_t>(bytes, 1);
  // The program would need one such buffer without a ring, too.
  ring_.raiseCap(cap_ + bytes);
  const std::optional<size_t> slot = ring_.acquire(bytes);
  if (!slot) throw std::bad_alloc();
  held_ = *slot;
  holder_ = std::this_thread::get_id();
  return slots_[held_].memory;
}

void CallbackRing::fence(const char* call, void* stream, bool releases) {
  const Turn turn(*this, call);
  require(holder_ != std::thread::id(), "no slot is acquired");
  if (releases) {
    holder_ = {};
    released_.notify_all();
  }

  Slot& slot = slots_[held_];
  const bool wasLost = std::exchange(slot.isLost, true);
  if (slot.pending == slot.fences.size()) {
    void* event = callbacks_.create_event(user_);
    if (!event) throw std::runtime_error("create_event failed, so the slot has no fence");
    slot.fences.push_back({event, {}});
  }
  Fence& fence = slot.fences[slot.pending];
  // Declared first, or it could stand for work that another thread submits behind the real event.
  // If that is refused, the real one is still recorded.
  std::exception_ptr refusal;
  try {
    fence.recording = {};
    declare([&](const CallRef&) { fence.recording = context_->record(stream); });
  } catch (...) {
    refusal = std::current_exception();
  }
  if (const int code = callbacks_.record(user_, fence.event, stream); code != 0) {
    throw std::runtime_error("record returned " + std::to_string(code) +
                             ", so the slot has no fence");
  }
  ++slot.pending;
  slot.isLost = wasLost;
  if (refusal) std::rethrow_exception(refusal);
}

void CallbackRing::sync(const char* call) {
  const Turn turn(*this, call);
  for (size_t slot = 0; slot < slots_.size(); ++slot) wait(slot);
}

void CallbackRing::destroy(const char* call, const std::function<void()>& unregister) {
  const Turn turn(*this, call);
  require(holder_ == std::thread::id(), "a slot is acquired, and has not been released");
  unregister();
  isDestroyed_ = true;
  std::exception_ptr firstFailure;
  for (size_t slot = 0; slot < slots_.size(); ++slot) {
    try {
      wait(slot);
      if (slots_[slot].memory) release(slot);
    } catch (...) {
      if (!firstFailure) firstFailure = std::current_exception();
    }
  }
  if (firstFailure) std::rethrow_exception(firstFailure);
}

void CallbackRing::wait(size_t index) {
  Slot& slot = slots_[index];
  if (slot.isLost) throw std::runtime_error("a slot has no fence, because recording one failed");
  for (; slot.pending > 0; --slot.pending) {
    const Fence& fence = slot.fences[slot.pending - 1];
    if (const int code = callbacks_.wait(user_, fence.event); code != 0) {
      throw std::runtime_error("wait returned " + std::to_string(code));
    }
    declare([&](const CallRef& call) { context_->waitOnHost(fence.recording, call); });
  }
}

bool CallbackRing::allocate(size_t index, uint64_t bytes) {
  void* memory = callbacks_.allocate(user_, bytes);
  if (!memory) return false;
  bool isDeclaredHere = false;
  try {
    declare([&](const CallRef&) {
      isDeclaredHere = !context_->hasLiveBuffer(memory);
      if (isDeclaredHere)
        context_->declareBuffer(memory, bytes, HOSTFENCE_MEMORY_HOST, "ring slot");
      context_->reporter().countRingBytes(static_cast<int64_t>(bytes));
    });
  } catch (...) {
    callbacks_.deallocate(user_, memory);
    throw;
  }
  slots_[index] = {memory, bytes, isDeclaredHere, false, {}, 0};
  return true;
}

void CallbackRing::release(size_t index) {
  const Slot slot = std::exchange(slots_[index], {});
  declare([&](const CallRef& call) {
    context_->reporter().countRingBytes(-static_cast<int64_t>(slot.size));
    if (slot.isDeclaredHere) context_->free(slot.memory, call);
  });
  for (const Fence& fence : slot.fences) callbacks_.destroy_event(user_, fence.event);
  callbacks_.deallocate(user_, slot.memory);
}

namespace {

using Rings = Handles<hostfence_ring, CallbackRing>;

void createRing(const char* /*call*/, hostfence_context* context,
                const hostfence_ring_callbacks* callbacks, void* user, const char* options,
                hostfence_ring** output) {
  hostfence_ring*& ring = cleared(output);
  require(callbacks && callbacks->allocate && callbacks->deallocate && callbacks->create_event &&
              callbacks->destroy_event && callbacks->record && callbacks->wait,
          "all six callbacks are needed");
  ring = Rings::add(std::make_shared<CallbackRing>(context ? Contexts::at(context) : nullptr,
                                                   *callbacks, user, optionsWith(options)));
}

void acquire(const char* call, hostfence_ring* ring, size_t size, void** output) {
  void*& memory = cleared(output);
  memory = Rings::at(ring)->acquire(call, size);
}

template <bool kReleases>
void fence(const char* call, hostfence_ring* ring, void* stream) {
  Rings::at(ring)->fence(call, stream, kReleases);
}

void syncRing(const char* call, hostfence_ring* ring) { Rings::at(ring)->sync(call); }

void destroyRing(const char* call, hostfence_ring* ring) {
  if (ring) Rings::at(ring)->destroy(call, [&] { Rings::take(ring); });
}

}  // namespace
}  // namespace hostfence::capi

namespace capi = hostfence::capi;

hostfence_status hostfence_ring_create(hostfence_context* context,
                                       const hostfence_ring_callbacks* callbacks, void* user,
                                       const char* options, hostfence_ring** ring) {
  return capi::enter<capi::createRing>(__func__, context, callbacks, user, options, ring);
}

hostfence_status hostfence_ring_acquire(hostfence_ring* ring, size_t size, void** memory) {
  return capi::enter<capi::acquire>(__func__, ring, size, memory);
}

hostfence_status hostfence_ring_release(hostfence_ring* ring, void* stream) {
  return capi::enter<capi::fence<true>>(__func__, ring, stream);
}

hostfence_status hostfence_ring_fence(hostfence_ring* ring, void* stream) {
  return capi::enter<capi::fence<false>>(__func__, ring, stream);
}

hostfence_status hostfence_ring_sync(hostfence_ring* ring) {
  return capi::enter<capi::syncRing>(__func__, ring);
}

hostfence_status hostfence_ring_destroy(hostfence_ring* ring) {
  return capi::enter<capi::destroyRing>(__func__, ring);
}
