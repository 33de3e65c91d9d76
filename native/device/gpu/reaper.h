#pragma once

#include <chrono>
#include <condition_variable>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <shared_mutex>

namespace hostfence::gpu {

// Destroys one device's resources off the caller's thread. HIP's frees wait for the whole device:
// on the caller's thread that would block an event loop, undo the ring's overlap and hide races.
// Must be owned by a shared_ptr.
class Reaper : public std::enable_shared_from_this<Reaper> {
 public:
  struct Task {
    std::function<bool()> isDue;  // Asked until it says yes.
    std::function<void()> destroy;
  };

  void defer(Task task);
  // Returns once nothing is left, or the time is up.
  void drain(std::chrono::milliseconds limit);

  // Holds off all destruction in the process, which would break a graph capture. The lock is not
  // owned if some is under way.
  static std::unique_lock<std::shared_mutex> tryToPause();

 private:
  void run();

  std::mutex mutex_;
  std::condition_variable idle_;
  std::deque<Task> tasks_;
  bool running_ = false;
};

}  // namespace hostfence::gpu
