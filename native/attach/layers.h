#pragma once

#include <atomic>
#include <memory>
#include <utility>
#include <vector>

#include "process/reporter.h"

// One attachment may lie on top of another, as ggml's does on that of a CUDA or HIP runtime. Both
// then see the same work. The upper layer knows its exact bytes and names, and the lower one what a
// backend does inside. This file is all that they know of each other.
namespace hostfence {

// Lasts for one of the upper layer's calls. The lower layer's findings within it are held back, and
// are dropped if the upper layer finds a race in that call too. So one race is one finding.
class UpperCall {
 public:
  explicit UpperCall(Reporter& reporter) : reporter_(reporter), isOutermost_(!outermost) {
    if (isOutermost_) outermost = this;
  }

  ~UpperCall() {
    if (!isOutermost_) return;
    outermost = nullptr;
    if (racesBefore_ != Sanitizer::racesOnThisThread()) return;
    try {
      for (Finding& finding : heldBack_) reporter_.sanitizer()->declare(std::move(finding));
    } catch (...) {
      reporter_.onDropped("a backend's own call", nullptr);
    }
  }

  UpperCall(const UpperCall&) = delete;
  UpperCall& operator=(const UpperCall&) = delete;

  static bool isUnderWay() { return outermost != nullptr; }
  // Returns null outside such a call.
  static std::vector<Finding>* heldBack() { return outermost ? &outermost->heldBack_ : nullptr; }

 private:
  static inline constinit thread_local UpperCall* outermost = nullptr;

  Reporter& reporter_;
  const bool isOutermost_;
  const uint64_t racesBefore_ = Sanitizer::racesOnThisThread();
  std::vector<Finding> heldBack_;
};

// Memory has one guard. The upper layer calls this for host memory that it will guard itself. The
// lower one then gives its guard up, and returns the mapping that can trap, if there is one.
using GuardHandover = std::shared_ptr<Mapping> (*)(const void* base, uint64_t size);
inline constinit std::atomic<GuardHandover> handOverGuard{nullptr};

}  // namespace hostfence
