#pragma once

#include <functional>
#include <optional>

#include "attach/ggml/graph/host_operands.h"
#include "attach/ggml/ring/pinned_ring.h"

namespace hostfence::ggml {

// The `ring` policy on one backend: it submits work on a copy of the host memory that the work
// reads. When it cannot, it counts the reason and submits nothing. The caller must then submit the
// work in place, and wait.
class InputRing {
 public:
  InputRing(Attachment& attachment, Backend* backend, const Timeline& timeline);

  bool submitGraph(Graph& graph, const HostOperands& operands,
                   const std::function<void(Graph&)>& submit);
  // `submit` is given the copy of the `size` bytes at `source`, which are bound for `target`.
  bool submitUpload(const void* source, uint64_t size, const Tensor& target,
                    const std::function<void(const void*)>& submit);

 private:
  std::optional<Fallback> obstacleTo(const Graph& graph, const HostOperands& operands) const;
  PinnedRing::Slot* acquireOrCount(PinnedRing& ring, PinnedRing& sibling, uint64_t bytes);

  Attachment& attachment_;
  Dev* device_;
  BackendSummary& summary_;
  // Uploads have slots of their own, or they would move a graph's addresses at every step.
  PinnedRing graphs_;
  PinnedRing uploads_;
  uint64_t uploaded_ = 0;  // How much of the current slot of `uploads_` is taken.
};

}  // namespace hostfence::ggml
