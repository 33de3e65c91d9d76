#pragma once

#include <utility>
#include <vector>

#include "attach/ggml/abi/abi.h"

namespace hostfence::ggml {

// A copy of a graph's descriptors, which tells whether a later graph is the very same. ggml's uid
// cannot tell that: old builds have none, and a program may change a tensor under an unchanged uid.
class GraphImage {
 public:
  explicit GraphImage(const Graph& graph);

  bool matches(const Graph& graph) const;

 private:
  std::vector<const Tensor*> nodes_;
  // Each tensor is a node, or comes after one that points to it. So while the copies match, the
  // next address is still that of a live tensor.
  std::vector<std::pair<const Tensor*, Tensor>> copies_;
};

// Equal graphs have the same key, and different ones seldom do. It costs far less than an image.
uint64_t keyOf(const Graph& graph);

}  // namespace hostfence::ggml
