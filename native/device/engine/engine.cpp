#include "device/engine/engine.h"

#include <algorithm>
#include <atomic>
#include <exception>
#include <optional>
#include <utility>

#include "core/turn.h"

namespace hostfence {
namespace {

constinit std::atomic<uint64_t> lastPosition{0};

// The queue that must advance before this one can, if any.
const Engine::Queue* blockerOf(const Engine::Queue& queue) {
  const auto& signal = queue.held.front().waitsFor;
  return signal ? signal->queue : nullptr;
}

std::string attempt(const std::function<void()>& work) {
  try {
    work();
    return {};
  } catch (const std::exception& error) {
    return error.what();
  }
}

}  // namespace

Engine::Engine(Timing timing, std::chrono::milliseconds threadPatience)
    : timing_(timing),
      threadPatience_(timing.kind == Timing::Kind::Threaded ? 0 * threadPatience : threadPatience),
      random_(timing.seed),
      forkWatch_({[this] { mutex_.lock(); }, [this] { mutex_.unlock(); },
                  [this] { continueInChild(); }}) {}

// The child has neither the engine's thread nor any that waited. What those left is overwritten,
// not destroyed, and a new thread starts when one is needed.
void Engine::continueInChild() {
  std::construct_at(&thread_);
  std::construct_at(&hasWork_);
  std::construct_at(&progressed_);
  if (std::exchange(isWorking_, false)) {
    Released& interrupted = released_.front();
    interrupted.queue->failure =
        "the process forked while this stream's work was running, so that work is "
        "half done in the child; wait for it before the fork";
    std::construct_at(&interrupted.item.work);
    released_.pop_front();
  }
  mutex_.unlock();
}

void Engine::ensureThread() {
  if (!thread_.joinable()) thread_ = std::thread([this] { run(); });
}

Engine::~Engine() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  hasWork_.notify_one();
  if (thread_.joinable()) thread_.join();
}

void Engine::submit(const std::shared_ptr<Queue>& queue, Item item) {
  if (threadPatience_.count() > 0) Turn::noteUserOfDevice();
  std::unique_lock lock(mutex_);
  if (item.signals) {
    item.signals->queue = queue.get();
    item.signals->position = ++lastPosition;
    item.signals->recorder = std::this_thread::get_id();
  }
  if (queue->held.empty()) holding_.push_back(queue);
  queue->held.push_back(std::move(item));
  if (timing_.kind == Timing::Kind::Threaded) releaseHead(queue.get());
  if (timing_.kind == Timing::Kind::Random) runAheadAtRandom(lock);
}

bool Engine::poll(Signal& signal) {
  std::unique_lock lock(mutex_);
  if (!released_.empty()) ensureThread();
  switch (timing_.kind) {
    case Timing::Kind::Threaded: return signal.reached;
    case Timing::Kind::Random:
      runAheadAtRandom(lock);
      if (signal.queue) return false;
      break;
    case Timing::Kind::Late:
      // The first poll fails, which exposes code that goes on regardless. The second succeeds, so
      // that polling loops end.
      if (signal.isUnseen() && !std::exchange(signal.polled, true)) return false;
      break;
  }
  if (!signal.isUnseen()) return true;
  lock.unlock();
  if (!mayEndPoll(signal)) return false;
  lock.lock();
  releaseThrough(signal);
  signal.ranEarly = false;
  return true;
}

// A poller may hold a lock that the thread which recorded the signal needs, as Python's global one.
// Blocking would then keep that thread from its race, so such a poll fails instead.
bool Engine::mayEndPoll(const Signal& signal) const {
  if (threadPatience_.count() == 0) return true;
  if (signal.recorder == std::this_thread::get_id()) {
    const Turn::Hold held(signal.position, threadPatience_);
    return true;
  }
  return Turn::hasComeForPoll(signal.position, threadPatience_);
}

bool Engine::demand(Signal& signal) {
  const std::lock_guard lock(mutex_);
  releaseThrough(signal);
  return signal.reached;
}

bool Engine::isReleased(const Signal& signal) {
  const std::lock_guard lock(mutex_);
  return signal.queue == nullptr;
}

std::string Engine::wait(Signal& signal) {
  std::optional<Turn::Hold> held;  // It ends after the lock, because a fork takes the two in turn.
  std::unique_lock lock(mutex_);
  if (threadPatience_.count() > 0 && signal.isUnseen()) {
    lock.unlock();
    held.emplace(signal.position, threadPatience_);
    lock.lock();
  }
  releaseThrough(signal);
  signal.ranEarly = false;
  progressed_.wait(lock, [&] { return signal.reached; });
  return signal.failure;
}

void Engine::runEarly(Signal& signal) {
  std::unique_lock lock(mutex_);
  releaseThrough(signal, true);
  progressed_.wait(lock, [&] { return signal.reached; });
}

void Engine::releaseHead(const Queue* queue, bool isEarly) {
  ensureThread();
  const auto owner = std::find_if(holding_.begin(), holding_.end(),
                                  [&](const auto& holder) { return holder.get() == queue; });
  std::deque<Item>& held = (*owner)->held;
  if (const auto& signal = held.front().signals) {
    signal->queue = nullptr;
    signal->ranEarly = isEarly;
  }
  released_.push_back({*owner, std::move(held.front())});
  held.pop_front();
  if (held.empty()) holding_.erase(owner);
  hasWork_.notify_one();
}

void Engine::releaseAtRandom() {
  // A wait names a signal that was recorded before it, so the oldest held item is never blocked.
  std::vector<const Queue*> ready;
  for (const auto& queue : holding_) {
    if (!blockerOf(*queue)) ready.push_back(queue.get());
  }
  releaseHead(ready[random_() % ready.size()], true);
}

void Engine::releaseThrough(const Signal& signal, bool isEarly) {
  if (!released_.empty()) ensureThread();
  while (const Queue* queue = signal.queue) {
    if (timing_.kind == Timing::Kind::Random) {
      releaseAtRandom();
      continue;
    }
    while (const Queue* blocker = blockerOf(*queue)) queue = blocker;
    releaseHead(queue, isEarly);
  }
}

void Engine::runAheadAtRandom(std::unique_lock<std::mutex>& lock) {
  // One item a call on average, so that queues both build up and run dry.
  bool releasedAny = false;
  for (; !holding_.empty() && random_() % 2 == 0; releasedAny = true) releaseAtRandom();
  // The host's next store must find this work done, or the seed would not replay.
  if (releasedAny) progressed_.wait(lock, [&] { return released_.empty(); });
}

void Engine::run() {
  if (threadPatience_.count() > 0) Turn::noteOwnThread();
  std::unique_lock lock(mutex_);
  while (true) {
    hasWork_.wait(lock, [&] { return stopping_ || !released_.empty(); });
    if (stopping_) return;
    Released& next = released_.front();
    std::string& failure = next.queue->failure;

    if (next.item.work) {
      isWorking_ = true;
      lock.unlock();
      std::string outcome = failure.empty() ? attempt(next.item.work) : failure;
      next.item.work = nullptr;  // Unmapping the memory that it held can be slow.
      lock.lock();
      isWorking_ = false;
      failure = std::move(outcome);
    } else if (next.item.waitsFor) {
      if (failure.empty()) failure = next.item.waitsFor->failure;
    } else {
      next.item.signals->failure = failure;
      next.item.signals->reached = true;
    }
    released_.pop_front();
    progressed_.notify_all();
  }
}

}  // namespace hostfence
