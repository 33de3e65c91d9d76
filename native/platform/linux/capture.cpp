// Taking stacks. stack.cpp gives their frames names.
#include <pthread.h>
#include <unwind.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <utility>

#include "base/range_set.h"
#include "platform/call.h"
#include "platform/fork.h"
#include "platform/linux/python_frames.h"

namespace hostfence {
namespace {

constexpr size_t kMaxFrames = 48;

// A place on the stack, and the return address that was in it.
struct Link {
  const uintptr_t* slot;
  uintptr_t value;
};

struct Walk {
  bool skipping = false;  // Frames are skipped up to the one that a signal interrupted.
  bool crossedSignal = false;
  std::vector<uintptr_t> addresses;
  std::vector<Link> links;
};

_Unwind_Reason_Code visitFrame(_Unwind_Context* context, void* state) {
  Walk& walk = *static_cast<Walk*>(state);
  int interrupted = 0;
  const uintptr_t address = _Unwind_GetIPInfo(context, &interrupted);
  if (address == 0 || walk.addresses.size() == kMaxFrames) return _URC_END_OF_STACK;
  if (interrupted != 0) {
    walk.skipping = false;
    walk.crossedSignal = true;
  }
  if (walk.skipping) return _URC_NO_REASON;
  // A return address may already belong to the next function, so step back into the call.
  walk.addresses.push_back(interrupted != 0 ? address : address - 1);
  // x86's call instruction puts the return address just below the frame's canonical address.
  walk.links.push_back({reinterpret_cast<const uintptr_t*>(_Unwind_GetCFA(context)) - 1, address});
  return _URC_NO_REASON;
}

Walk walkStack(bool skipHandler) {
  const ForkHold hold;  // The unwinder takes locks of its own.
  Walk walk;
  walk.skipping = skipHandler;
  walk.addresses.reserve(kMaxFrames);
  walk.links.reserve(kMaxFrames);
  _Unwind_Backtrace(visitFrame, &walk);
  return walk;
}

// Unwinding costs 100 ns or more a frame, and a scheduler comes by the same few paths for ever.
//
// A return address fixes the size of its function's frame, and so the slot of the next. A stack is
// therefore a known one if, from the same depth, each slot in turn still has its value. Frames that
// use alloca weaken that: to pass for another, a stack would need exactly its depth, and stale
// copies of its return addresses in the very slots. Only a report's frames would then be wrong.
struct KnownCall {
  const char* name;
  pthread_t thread;
  const void* frame;
  std::vector<Link> links;
  CallRef call;
};

struct Bucket {
  // Never waited for, so neither a signal nor a fork can leave a thread stuck on it.
  std::atomic_flag isBusy;
  uint8_t next = 0;
  std::array<KnownCall*, 16> calls{};  // Never destroyed, because destructors still make calls.
};

constexpr int kBucketBits = 7;
constinit std::array<Bucket, 1 << kBucketBits> buckets{};

[[gnu::no_sanitize_address]] bool stillHold(const std::vector<Link>& links) {
  // NOLINTNEXTLINE(readability-use-anyofallof): the attribute would not reach a lambda.
  for (const Link& link : links) {
    if (*link.slot != link.value) return false;
  }
  return true;
}

class Claim {
 public:
  explicit Claim(Bucket& bucket)
      : flag_(bucket.isBusy.test_and_set(std::memory_order_acquire) ? nullptr : &bucket.isBusy) {}
  ~Claim() {
    if (flag_) flag_->clear(std::memory_order_release);
  }
  Claim(const Claim&) = delete;
  Claim& operator=(const Claim&) = delete;

  explicit operator bool() const { return flag_ != nullptr; }

 private:
  std::atomic_flag* flag_;
};

[[gnu::noinline]] CallRef unwindInto(Bucket& bucket, const char* name, const void* frame) {
  Walk walk = walkStack(false);
  CallRef call = std::make_shared<Call>(Call{name, Stack(std::move(walk.addresses))});
  // The frames from here on in are gone once this returns.
  const auto outer = std::find_if(walk.links.begin(), walk.links.end(),
                                  [&](const Link& link) { return link.slot >= frame; });
  std::vector<Link> links(outer, walk.links.end());
  // On other processors the slots are elsewhere, and every call unwinds.
  if (walk.crossedSignal || links.empty() || !stillHold(links)) return call;
  if (const Claim claim{bucket}) {
    delete std::exchange(bucket.calls[bucket.next++ % bucket.calls.size()],
                         new KnownCall{name, pthread_self(), frame, std::move(links), call});
  }
  return call;
}

[[gnu::noinline]] CallRef captureNativeCall(const char* name) {
  const void* frame = __builtin_frame_address(0);
  const uint64_t key = reinterpret_cast<uintptr_t>(frame) ^ reinterpret_cast<uintptr_t>(name);
  Bucket& bucket = buckets[key * 0x9e3779b97f4a7c15 >> (64 - kBucketBits)];
  if (const Claim claim{bucket}) {
    for (const KnownCall* known : bucket.calls) {
      if (!known) break;
      if (known->frame == frame && known->name == name && known->thread == pthread_self() &&
          stillHold(known->links)) {
        return known->call;
      }
    }
  }
  return unwindInto(bucket, name, frame);
}

Range stackOf(pthread_t thread) {
  pthread_attr_t attributes;
  if (pthread_getattr_np(thread, &attributes) != 0) return {};
  void* low = nullptr;
  size_t size = 0;
  pthread_attr_getstack(&attributes, &low, &size);
  pthread_attr_destroy(&attributes);
  return {reinterpret_cast<uintptr_t>(low), reinterpret_cast<uintptr_t>(low) + size};
}

// An OpenMP thread runs no Python. The thread that started its work waits for it, and has given it
// a closure on its own stack. So the innermost word that points into a Python thread's stack tells
// whose work this is.
[[gnu::no_sanitize("address", "thread")]] std::vector<std::string> framesOfOpenMpsCaller(
    const Walk& walk) {
  const std::vector<python::Thread> threads = python::threads();
  const auto isInOpenMp = [](uintptr_t address) {
    return python::isOpenMp(codeFileAt(address).path);
  };
  if (threads.empty() || std::ranges::none_of(walk.addresses, isInOpenMp)) return {};
  std::vector<Range> stacks;
  stacks.reserve(threads.size());
  for (const python::Thread& thread : threads) stacks.push_back(stackOf(thread.handle));

  const Range own = stackOf(pthread_self());
  const auto isOwn = [&](const uintptr_t* word) {
    return own.begin <= reinterpret_cast<uintptr_t>(word) &&
           reinterpret_cast<uintptr_t>(word) < own.end;
  };
  for (const uintptr_t* word = walk.links.front().slot + 1; isOwn(word); ++word) {
    for (size_t i = 0; i < stacks.size(); ++i) {
      if (stacks[i].begin <= *word && *word < stacks[i].end) return python::framesOf(threads[i]);
    }
  }
  return {};
}

}  // namespace

Stack Stack::capture() { return Stack(walkStack(false).addresses, python::framesOfThisThread()); }

Stack Stack::captureInterrupted() {
  Walk walk = walkStack(true);
  std::vector<std::string> frames = python::framesOfThisThread();
  if (frames.empty()) frames = framesOfOpenMpsCaller(walk);
  return Stack(std::move(walk.addresses), std::move(frames));
}

CallRef captureCall(const char* name) {
  CallRef native = captureNativeCall(name);
  // Different Python lines share their native return addresses, so their frames are never cached.
  std::vector<std::string> frames = python::framesOfThisThread();
  if (frames.empty()) return native;
  return std::make_shared<Call>(Call{name, Stack(native->stack.addresses(), std::move(frames))});
}

}  // namespace hostfence
