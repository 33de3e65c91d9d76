#pragma once

namespace hostfence {

// Windows's own lock. Unlike mingw-w64's mutexes it starts as a constant, and never allocates.
class SlimLock {
 public:
  void lock();
  void unlock();
  // NOLINTBEGIN(readability-identifier-naming): std::shared_lock calls these two.
  void lock_shared();
  void unlock_shared();
  // NOLINTEND(readability-identifier-naming)

 private:
  void* state_ = nullptr;  // This is all of an SRWLOCK.
};

}  // namespace hostfence
