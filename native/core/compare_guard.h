#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <vector>

#include "core/range_set.h"

namespace hostfence {

// A buffer's bytes as they are now. Asked each time, because a JavaScript array can be detached
// or shrunk at any moment; bytes past the end are then simply not watched.
using ByteSource = std::function<std::span<const std::byte>()>;

// Notices host writes by keeping a copy of the watched bytes.
class CompareGuard {
 public:
  explicit CompareGuard(ByteSource source) : source_(std::move(source)) {}

  // Bytes that were already watched keep their copy, so that another thread's write between a
  // comparison and this call is still noticed.
  void watch(const RangeSet& bytes);
  // The watched bytes that differ from their copy, which is brought up to date.
  RangeSet takeChanges();
  const RangeSet& watched() const { return watched_; }

 private:
  ByteSource source_;
  RangeSet watched_;
  std::vector<std::vector<std::byte>> copies_;  // One for each range of `watched_`.
};

}  // namespace hostfence
