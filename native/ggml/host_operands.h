#pragma once

#include <unordered_set>
#include <vector>

#include "core/range_set.h"
#include "ggml/abi.h"

namespace hostfence::ggml {

// The host memory that a graph uses in place and that the host may rewrite: inputs, views of
// them, and results of CPU splits. They are chosen by where they live, not by their flags.
class HostOperands {
 public:
  explicit HostOperands(const Graph& graph);
  // Points the tensors back at the program's memory.
  ~HostOperands();
  HostOperands(const HostOperands&) = delete;
  HostOperands& operator=(const HostOperands&) = delete;

  // A result that was computed in place inherits its parent's buffer. In a slot it would be lost.
  bool graphWritesHost() const { return graphWritesHost_; }
  // Their host addresses.
  const RangeSet& addresses() const { return addresses_; }
  uint64_t packedSize() const;
  // Every buffer that the graph uses as the program gave it, on the host or not.
  const std::vector<Buffer*>& buffers() const { return buffers_; }

  // Copies them into `slot` and points the graph there, for as long as this object lives. The
  // same graph always gets the same layout.
  void moveInto(Buffer* slot);

 private:
  struct Original {
    Tensor* tensor;
    Buffer* buffer;
    Tensor* viewRoot;
    std::byte* data;
  };

  std::unordered_set<const Tensor*> tensors_;
  RangeSet addresses_;
  std::vector<Buffer*> buffers_;
  bool graphWritesHost_ = false;
  std::vector<Original> originals_;
};

}  // namespace hostfence::ggml
