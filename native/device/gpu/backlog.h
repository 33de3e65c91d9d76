#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

namespace hostfence::gpu {

// Keeps alive all that a stream's queued work uses, until that work is known to be done. A free
// is no wait: CUDA promises none. Thread-safe.
class Backlog {
 public:
  void hold(std::shared_ptr<const void> resource) {
    const std::lock_guard lock(mutex_);
    held_.push_back(std::move(resource));
  }

  // The position after all that has been held so far.
  uint64_t end() const {
    const std::lock_guard lock(mutex_);
    return released_ + held_.size();
  }

  void releaseBefore(uint64_t position) {
    // Declared first, so that they go after the lock: one may lead back to this backlog.
    std::vector<std::shared_ptr<const void>> done;
    const std::lock_guard lock(mutex_);
    for (; released_ < position; ++released_) {
      done.push_back(std::move(held_.front()));
      held_.pop_front();
    }
  }

 private:
  mutable std::mutex mutex_;
  std::deque<std::shared_ptr<const void>> held_;
  uint64_t released_ = 0;
};

}  // namespace hostfence::gpu
