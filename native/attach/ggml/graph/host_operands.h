#pragma once

#include <algorithm>
#include <span>
#include <unordered_map>
#include <unordered_set>
#include <utility>
#include <vector>

#include "attach/ggml/abi/abi.h"
#include "attach/ggml/abi/layout.h"
#include "attach/ggml/graph/tensors.h"
#include "base/range_set.h"

namespace hostfence::ggml {

// The host memory that a graph uses in place and that the host may rewrite: inputs, views of them,
// results of CPU splits, and the graph's own results that ggml computes in place over those. They
// are chosen by where they live, not by their flags.
class HostOperands {
 public:
  explicit HostOperands(const Graph& graph) {
    std::unordered_set<const Tensor*> seen;
    std::unordered_map<const Tensor*, size_t> rangeOfRoot;
    std::vector<Range> addresses;
    forEachUse(graph, [&](const TensorUse& use) {
      const Tensor& tensor = *use.tensor;
      Buffer* buffer = bufferOf(tensor);
      if (std::find(buffers_.begin(), buffers_.end(), buffer) == buffers_.end())
        buffers_.push_back(buffer);
      if (!isOnHost(tensor)) return;
      if (use.mode == Mode::Write) {
        results_.push_back(rootOf(tensor));
      } else if (fieldsOf(buffer).usage == Usage::Weights) {
        return;
      }
      if (!seen.insert(&tensor).second) return;
      tensors_.push_back(&tensor);
      const Range own = addressesOf(tensor);
      const auto [entry, isFirst] = rangeOfRoot.try_emplace(rootOf(tensor), addresses.size());
      Range& used = isFirst ? addresses.emplace_back(own) : addresses[entry->second];
      used = {std::min(used.begin, own.begin), std::max(used.end, own.end)};
    });
    addresses_ = RangeSet(std::move(addresses));
  }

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
