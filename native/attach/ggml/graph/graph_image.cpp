#include "attach/ggml/graph/graph_image.h"

#include <algorithm>
#include <cstring>
#include <unordered_set>

#include "attach/ggml/graph/tensors.h"

namespace hostfence::ggml {

GraphImage::GraphImage(const Graph& graph) : nodes_(nodesOf(graph).begin(), nodesOf(graph).end()) {
  std::unordered_set<const Tensor*> copied;
  const auto copyWithRoot = [&](const Tensor& tensor) {
    for (const Tensor* original : {&tensor, rootOf(tensor)}) {
      if (!copied.insert(original).second) continue;
      // An assignment need not copy the padding, which `matches` compares.
      std::memcpy(&copies_.emplace_back(original, Tensor{}).second, original, sizeof(Tensor));
    }
  };
  for (const Tensor* node : nodes_) {
    copyWithRoot(*node);
    for (const Tensor* source : node->sources) {
      if (source) copyWithRoot(*source);
    }
  }
}

bool GraphImage::matches(const Graph& graph) const {
  const auto isUnchanged = [](const auto& copy) {
    // NOLINTNEXTLINE(bugprone-suspicious-memory-comparison): changed padding only costs a listing.
    return std::memcmp(copy.first, &copy.second, sizeof(Tensor)) == 0;
  };
  return std::ranges::equal(nodes_, nodesOf(graph)) &&
         std::ranges::find_if_not(copies_, isUnchanged) == copies_.end();
}

uint64_t keyOf(const Graph& graph) {
  uint64_t key = 0;
  // The addresses tell the ring's slots apart, and the sizes the lengths of a cache.
  const auto mixIn = [&](const Tensor& tensor) {
    const auto size = static_cast<uint64_t>(tensor.shape[0] + 31 * tensor.shape[1]);
    key = key * 0x9e3779b97f4a7c15 + reinterpret_cast<uintptr_t>(tensor.data) + size;
  };
  for (const Tensor* node : nodesOf(graph)) {
    mixIn(*node);
    for (const Tensor* source : node->sources) {
      if (source) mixIn(*source);
    }
  }
  return key;
}

}  // namespace hostfence::ggml
