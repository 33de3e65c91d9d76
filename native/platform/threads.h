#pragma once

#include <chrono>
#include <cstdint>
#include <vector>

// What the system shows of this process's threads, with no help from them.
namespace hostfence {

using ThreadId = uint64_t;

enum class ThreadState : uint8_t {
  Running,
  Sleeping,
  // The thread waits, but a time limit or another process may end that.
  Expecting,
  // Only another thread can wake it. A thread that the system says nothing of counts as this too.
  Blocked,
  Gone,
};

struct ThreadSight {
  ThreadState state;
  // A thread whose time is the same in two sights has not run between them.
  std::chrono::nanoseconds processorTime;
};

ThreadId thisThread() noexcept;
// Counting is much cheaper than listing. Neither finds any thread if the system does not tell.
uint64_t threadCount() noexcept;
std::vector<ThreadId> threadsOfProcess();
ThreadSight lookAt(ThreadId thread);

}  // namespace hostfence
