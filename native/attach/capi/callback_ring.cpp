#include "attach/capi/callback_ring.h"

#include <algorithm>
#include <new>
#include <utility>

namespace hostfence::capi {

// One call's hold on the ring.
class CallbackRing::Turn {
 public:
  Turn(CallbackRing& ring, const char* call, bool needsSlot = false) : ring_(ring) {
    const std::thread::id self = std::this_thread::get_id();
    if (ring.forkDepth_ != forkDepth()) ring.continueInChild();
    require(ring.inside_ != self, "a callback must not call its own ring");
    lock_ = std::unique_lock(ring.mutex_);
    if (needsSlot) {
      ring.released_.wait(
          lock_, [&] { return ring.holder_ == std::thread::id() || ring.holder_ == self; });
    }
    require(!ring.isDestroyed_, "the ring is destroyed");
    ring.inside_ = self;
    ring.backend_.call = call;
  }
  ~Turn() { ring_.inside_ = std::thread::id(); }
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;

 private:
  CallbackRing& ring_;
  std::unique_lock<std::mutex> lock_;
};

// A callback may wait for the GPU for long, so a fork does not wait for the ring's lock. A thread
// that was using the ring at that moment does not exist in the child, and will never give it up.
void CallbackRing::continueInChild() {
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock || (holder_ != std::thread::id() && holder_ != std::this_thread::get_id())) {
    throw std::runtime_error(
        "another thread was using the ring when the process forked; create a new one");
  }
  // Threads that were waiting for a slot are gone too, and would keep a notification from
  // returning.
  std::construct_at(&released_);
  forkDepth_ = forkDepth();
}

CallbackSlots& CallbackRing::firstNotHeld() {
  constexpr size_t kMostHeld = 64;
  for (CallbackSlots& slots : buffers_) {
    if (!slots.held()) return slots;
  }
  require(buffers_.size() < kMostHeld, "this thread holds 64 slots, and has yet to release them");
  return buffers_.emplace_back(backend_, depth_);
}

void* CallbackRing::acquireFrom(CallbackSlots& slots, uint64_t bytes) {
  uint64_t spare = cap_;
  for (const CallbackSlots& other : buffers_) {
    if (&other != &slots) spare -= std::min(spare, other.spareBytes());
  }
  return slots.acquire(bytes, spare);
}

void* CallbackRing::acquire(const char* call, uint64_t bytes) {
  const Turn turn(*this, call, true);
  if (bytes > uint64_t{1} << 62) throw std::bad_alloc();
  bytes = std::max<uint64_t>(bytes, 1);
  CallbackSlots& slots = firstNotHeld();
  void* memory = acquireFrom(slots, bytes);
  if (!memory && buffers_.size() > 1) {
    for (CallbackSlots& other : buffers_) other.giveBack();
    memory = acquireFrom(slots, bytes);
  }
  if (!memory) throw std::bad_alloc();
  holder_ = std::this_thread::get_id();
  return memory;
}

void CallbackRing::fence(const char* call, const void* memory, void* stream, bool releases) {
  const Turn turn(*this, call);
  require(holder_ != std::thread::id(), "no slot is acquired");
  std::vector<CallbackSlots*> chosen;
  bool holdsOthers = false;
  for (CallbackSlots& slots : buffers_) {
    if (!slots.held()) continue;
    if (!memory || slots.held() == memory) {
      chosen.push_back(&slots);
    } else {
      holdsOthers = true;
    }
  }
  require(!chosen.empty(), "the memory is not the start of a slot that is acquired");
  if (releases && !holdsOthers) {
    holder_ = {};
    released_.notify_all();
  }
  forEachDespiteFailures(chosen, [&](CallbackSlots* slots) { slots->fence(stream, releases); });
}

void CallbackRing::sync(const char* call) {
  const Turn turn(*this, call);
  for (CallbackSlots& slots : buffers_) slots.waitForAll();
}

void CallbackRing::destroy(const char* call, const std::function<void()>& unregister) {
  const Turn turn(*this, call);
  require(holder_ == std::thread::id(), "a slot is acquired, and has not been released");
  unregister();
  isDestroyed_ = true;
  forEachDespiteFailures(buffers_, [](CallbackSlots& slots) { slots.destroy(); });
}

using Rings = Handles<hostfence_ring, CallbackRing>;

}  // namespace hostfence::capi

using namespace hostfence::capi;

hostfence_status hostfence_ring_create(hostfence_context* context,
                                       const hostfence_ring_callbacks* callbacks, void* user,
                                       const char* options, hostfence_ring** ring) {
  return enter(__func__, std::tuple(context, callbacks, user, options, ring), [=](Text) {
    hostfence_ring*& created = cleared(ring);
    require(callbacks && callbacks->allocate && callbacks->deallocate && callbacks->create_event &&
                callbacks->destroy_event && callbacks->record && callbacks->wait,
            "all six callbacks are needed");
    RingBackend backend{context ? Contexts::at(context) : nullptr, *callbacks, user};
    created = Rings::add(std::make_shared<CallbackRing>(std::move(backend), optionsWith(options)));
  });
}

hostfence_status hostfence_ring_acquire(hostfence_ring* ring, size_t size, void** memory) {
  return enter(__func__, std::tuple(ring, size, memory), [=](Text name) {
    void*& slot = cleared(memory);
    slot = Rings::at(ring)->acquire(name, size);
  });
}

hostfence_status hostfence_ring_release(hostfence_ring* ring, void* stream) {
  return enter(__func__, std::tuple(ring, stream),
               [=](Text name) { Rings::at(ring)->fence(name, nullptr, stream, true); });
}

hostfence_status hostfence_ring_release_slot(hostfence_ring* ring, void* memory, void* stream) {
  return enter(__func__, std::tuple(ring, memory, stream), [=](Text name) {
    require(memory != nullptr, "the memory is NULL");
    Rings::at(ring)->fence(name, memory, stream, true);
  });
}

hostfence_status hostfence_ring_fence(hostfence_ring* ring, void* stream) {
  return enter(__func__, std::tuple(ring, stream),
               [=](Text name) { Rings::at(ring)->fence(name, nullptr, stream, false); });
}

hostfence_status hostfence_ring_sync(hostfence_ring* ring) {
  return enter(__func__, std::tuple(ring), [=](Text name) { Rings::at(ring)->sync(name); });
}

hostfence_status hostfence_ring_destroy(hostfence_ring* ring) {
  return enter(__func__, std::tuple(ring), [=](Text name) {
    if (ring) Rings::at(ring)->destroy(name, [&] { Rings::take(ring); });
  });
}
