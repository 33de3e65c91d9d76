#include "platform/fork.h"

#include <pthread.h>

#include <atomic>
#include <chrono>
#include <thread>
#include <utility>

namespace hostfence {
namespace {

constinit std::atomic<int> threadsHolding{0};
constinit std::atomic<bool> isForking{false};
constinit std::atomic<uint64_t> forksSoFar{0};
constinit thread_local int holdsOfThread = 0;
constinit Mutex watchesMutex;
constinit std::list<ForkWatch::Steps>* watches = nullptr;  // The list is never destroyed.

void letOthersRun() { std::this_thread::sleep_for(std::chrono::microseconds(50)); }

void runSteps(std::function<void()> ForkWatch::Steps::* step) {
  if (!watches) return;
  for (const ForkWatch::Steps& steps : *watches) {
    if (steps.*step) (steps.*step)();
  }
}

void beforeFork() {
  while (isForking.exchange(true)) letOthersRun();
  if (holdsOfThread++ == 0) ++threadsHolding;
  // A holder may be stuck, as on a full pipe. A child that might hang is better than a parent that
  // surely does.
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(10);
  while (threadsHolding > 1 && std::chrono::steady_clock::now() < deadline) letOthersRun();
  runSteps(&ForkWatch::Steps::before);
}

void afterForkInParent() {
  runSteps(&ForkWatch::Steps::inParent);
  isForking = false;
  ForkHold::end();
}

void afterForkInChild() {
  ++forksSoFar;
  threadsHolding = 1;  // Another thread may have been on its way to back off.
  runSteps(&ForkWatch::Steps::inChild);
  isForking = false;
  ForkHold::end();
}

}  // namespace

void ForkHold::begin() noexcept {
  if (holdsOfThread++ > 0) return;
  static constinit pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, [] { pthread_atfork(beforeFork, afterForkInParent, afterForkInChild); });
  for (++threadsHolding; isForking; ++threadsHolding) {
    --threadsHolding;
    while (isForking) letOthersRun();
  }
}

void ForkHold::end() noexcept {
  if (--holdsOfThread == 0) --threadsHolding;
}

ForkWatch::ForkWatch(Steps steps) {
  const std::lock_guard lock(watchesMutex);
  if (!watches) watches = new std::list<Steps>;
  entry_ = watches->insert(watches->end(), std::move(steps));
}

ForkWatch::~ForkWatch() {
  const std::lock_guard lock(watchesMutex);
  watches->erase(entry_);
}

uint64_t forkDepth() noexcept { return forksSoFar; }

}  // namespace hostfence
