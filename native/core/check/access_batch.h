#pragma once

#include <memory>
#include <span>
#include <vector>

#include "core/check/access.h"
#include "core/check/outline.h"

namespace hostfence {

// Reads and writes that are submitted together many times, as a graph's are. They are grouped once,
// so that each submit costs the number of groups and not the number of accesses.
class AccessBatch {
 public:
  // The batch's reads, or its writes, in one buffer. An access of no bytes is in no group.
  struct Group {
    BufferId buffer{};
    Mode mode = Mode::Read;
    Outline outline;
    std::vector<size_t> members;  // These are positions among the accesses, in ascending order.
  };

  // None of the accesses may be a free.
  explicit AccessBatch(std::vector<Access> accesses);

  std::span<const Access> accesses() const { return accesses_; }
  std::span<const Group> groups() const { return groups_; }

 private:
  std::vector<Access> accesses_;
  std::vector<Group> groups_;
};

using BatchRef = std::shared_ptr<const AccessBatch>;

// The accesses of one call, which may be a batch's. Like any span, it owns nothing.
class Accesses : public std::span<const Access> {
 public:
  using span::span;
  Accesses(std::span<const Access> accesses) : span(accesses) {}
  Accesses(const BatchRef& batch) : span(batch->accesses()), batch_(&batch) {}

  // Gives null for accesses that are no batch.
  const BatchRef* batch() const { return batch_; }

 private:
  const BatchRef* batch_ = nullptr;
};

}  // namespace hostfence
