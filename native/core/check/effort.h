#pragma once

#include <cstdint>
#include <exception>
#include <limits>

namespace hostfence {

// Counts the steps of searches for races, so that a caller can bound them. A step is about one
// comparison of two ranges. Unlike a time limit, this gives one answer on every machine.
class Effort {
 public:
  struct Exhausted : std::exception {};

  Effort() = default;
  explicit Effort(uint64_t steps) : left_(steps) {}

  void allow(uint64_t steps) { left_ += steps; }
  void spend(uint64_t steps) {
    if (steps > left_) throw Exhausted();
    left_ -= steps;
  }

 private:
  uint64_t left_ = std::numeric_limits<uint64_t>::max();
};

}  // namespace hostfence
