#include "attach/ggml/virtual/captured_graph.h"

#include <algorithm>

#include "attach/ggml/abi/layout.h"
#include "attach/ggml/graph/tensors.h"
#include "attach/ggml/virtual/memory.h"

namespace hostfence::ggml {

CapturedGraph::CapturedGraph(const Graph& graph) : uid_(uidOf(graph)) {
  std::unordered_map<const Tensor*, Tensor*> copies;
  for (const Tensor* node : nodesOf(graph)) {
    Tensor* copy = nodes_.emplace_back(capture(node, copies));
    std::transform(std::begin(node->sources), std::end(node->sources), copy->sources,
                   [&](const Tensor* source) { return capture(source, copies); });
  }
}

Tensor* CapturedGraph::capture(const Tensor* tensor,
                               std::unordered_map<const Tensor*, Tensor*>& copies) {
  if (!tensor) return nullptr;
  Tensor*& copy = copies[tensor];
  if (copy) return copy;

  copy = &tensors_.emplace_back(*tensor);
  const auto [address, owner] = toDeviceAddress(bufferOf(*tensor), tensor->data);
  copy->data = address;
  // The program may free or reuse all that these point at before the work runs.
  copy->buffer = nullptr;
  copy->viewRoot = nullptr;
  copy->extra = nullptr;
  std::fill(std::begin(copy->sources), std::end(copy->sources), nullptr);

  const auto isOwner = [&owner = owner](const auto& known) { return known.lock() == owner; };
  if (owner && std::none_of(memory_.begin(), memory_.end(), isOwner)) memory_.push_back(owner);
  return copy;
}

std::optional<std::vector<std::shared_ptr<Allocation>>> CapturedGraph::holdMemory() const {
  std::vector<std::shared_ptr<Allocation>> held;
  for (const auto& weak : memory_) {
    if (!held.emplace_back(weak.lock())) return std::nullopt;
  }
  return held;
}

Status CapturedGraph::computeOn(Backend* cpu) {
  // With an empty table of use counts the CPU fuses no ops, so each touches what was declared.
  uint32_t noneUsed = 0;
  Graph graph{};
  graph.nodeCount = static_cast<int>(nodes_.size());
  graph.nodes = nodes_.data();
  graph.hashSize = 1;
  graph.hashUsed = &noneUsed;
  return tableOf(cpu).compute(cpu, &graph);
}

std::shared_ptr<CapturedGraph> GraphCache::lookUp(const Graph& graph) {
  constexpr size_t kMostGraphs = 256;
  if (graphs_.size() > kMostGraphs) graphs_.clear();
  std::shared_ptr<CapturedGraph>& cached = graphs_[graph.nodeCount > 0 ? graph.nodes[0] : nullptr];
  if (!cached || uidOf(graph) == 0 || uidOf(graph) != cached->uid()) {
    cached = std::make_shared<CapturedGraph>(graph);
  }
  return cached;
}

}  // namespace hostfence::ggml
