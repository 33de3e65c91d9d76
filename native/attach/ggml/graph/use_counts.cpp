#include "attach/ggml/graph/use_counts.h"

#include <algorithm>
#include <string_view>
#include <unordered_map>

#include "attach/ggml/abi/api.h"
#include "attach/ggml/graph/tensors.h"

namespace hostfence::ggml {
namespace {

// ggml's allocator reuses such memory after the last use, so a program cannot rely on its contents.
// It never reuses that of an output, and other memory is the program's own.
bool isIntermediate(const Tensor& root) {
  return fieldsOf(root.buffer).usage == Usage::Compute &&
         std::string_view(api().opName(root.op)) != "NONE";
}

}  // namespace

std::optional<int> useCountOf(const Graph& graph, const Tensor* tensor) {
  if (!graph.useCounts || graph.hashSize == 0) return std::nullopt;
  // The table is open-addressed, and has a bit for each entry that is in use.
  const size_t home = reinterpret_cast<uintptr_t>(tensor) >> 4;
  for (size_t step = 0; step < graph.hashSize; ++step) {
    const size_t entry = (home + step) % graph.hashSize;
    if ((graph.hashUsed[entry / 32] >> entry % 32 & 1) == 0) break;
    if (graph.hashKeys[entry] == tensor) return graph.useCounts[entry];
  }
  return std::nullopt;
}

bool arePrivateTo(const Graph& split, std::span<const Tensor* const> results) {
  if (!layout.hasUseCounts) return false;
  std::unordered_map<const Tensor*, int> usesInSplit;  // Of each result, and of its views.
  for (const Tensor* result : results) {
    if (!isIntermediate(*result)) return false;
    usesInSplit.try_emplace(result, 0);
  }
  for (const Tensor* node : nodesOf(split)) {
    if (usesInSplit.contains(rootOf(*node))) usesInSplit.try_emplace(node, 0);
    for (const Tensor* source : node->sources) {
      if (source && usesInSplit.contains(rootOf(*source))) ++usesInSplit[source];
    }
  }
  // A view in another split is a use of its source, so it shows in these counts. A tensor with no
  // use is what the graph is computed for, whether or not it has the flag.
  return std::all_of(usesInSplit.begin(), usesInSplit.end(), [&](const auto& entry) {
    const auto [tensor, uses] = entry;
    return uses > 0 && (tensor->flags & kOutputFlag) == 0 && useCountOf(split, tensor) == uses;
  });
}

}  // namespace hostfence::ggml
