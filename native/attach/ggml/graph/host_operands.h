#pragma once

#include <span>
#include <vector>

#include "attach/ggml/abi/abi.h"
#include "base/range_set.h"

namespace hostfence::ggml {

// The host memory that a graph uses in place and that the host may rewrite: inputs, views of them,
// results of CPU splits, and the graph's own results that ggml computes in place over those. They
// are chosen by where they live, not by their flags.
class HostOperands {
 public:
  explicit HostOperands(const Graph& graph);

  bool empty() const { return tensors_.empty(); }
  std::span<const Tensor* const> tensors() const { return tensors_; }
  // The roots of those that the graph writes.
  std::span<const Tensor* const> results() const { return results_; }
  // For each root, the host addresses from the first byte that the graph uses to the last. All
  // views of one root thus lie in one range, and so do tensors that share memory.
  const RangeSet& addresses() const { return addresses_; }
  // Every buffer that the graph uses as the program gave it, on the host or not.
  const std::vector<Buffer*>& buffers() const { return buffers_; }

 private:
  std::vector<const Tensor*> tensors_;
  std::vector<const Tensor*> results_;
  RangeSet addresses_;
  std::vector<Buffer*> buffers_;
};

}  // namespace hostfence::ggml
