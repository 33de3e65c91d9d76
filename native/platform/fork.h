#pragma once

#include <cstdint>
#include <functional>
#include <list>
#include <mutex>
#include <shared_mutex>

#ifdef _WIN32
#include "platform/windows/slim_lock.h"
#endif

// A forked child has only the thread that forked. A lock that another thread held would stay locked
// in it for good, and the state behind that lock would be half changed. So a fork waits until no
// other thread is inside one of hostfence's locks.
namespace hostfence {

// While one lives, no other thread forks. Holds nest. Never wait for the program under one.
class ForkHold {
 public:
  ForkHold() { begin(); }
  ~ForkHold() { end(); }
  ForkHold(const ForkHold&) = delete;
  ForkHold& operator=(const ForkHold&) = delete;

  static void begin() noexcept;
  static void end() noexcept;
};

// A standard mutex that is a ForkHold for as long as it is locked.
template <typename Standard>
class ForkSafe {
 public:
  void lock() {
    ForkHold::begin();
    mutex_.lock();
  }
  void unlock() {
    mutex_.unlock();
    ForkHold::end();
  }
  // NOLINTBEGIN(readability-identifier-naming): std::shared_lock calls these two.
  void lock_shared() {
    ForkHold::begin();
    mutex_.lock_shared();
  }
  void unlock_shared() {
    mutex_.unlock_shared();
    ForkHold::end();
  }
  // NOLINTEND(readability-identifier-naming)

 private:
  Standard mutex_;
};

#ifdef _WIN32
using Mutex = SlimLock;
using SharedMutex = SlimLock;
#else
using Mutex = ForkSafe<std::mutex>;
using SharedMutex = ForkSafe<std::shared_mutex>;
#endif
using RecursiveMutex = ForkSafe<std::recursive_mutex>;

// While one lives, its functions run at each fork, when no other thread has a ForkHold. Any of them
// may be empty, and none may throw.
class ForkWatch {
 public:
  struct Steps {
    std::function<void()> before;
    std::function<void()> inParent;
    std::function<void()> inChild;
  };

  explicit ForkWatch(Steps steps);
  ~ForkWatch();
  ForkWatch(const ForkWatch&) = delete;
  ForkWatch& operator=(const ForkWatch&) = delete;

 private:
  std::list<Steps>::iterator entry_;
};

// How many forks lie between the first process and this one.
uint64_t forkDepth() noexcept;

}  // namespace hostfence
