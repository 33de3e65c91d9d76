#include "attach/ggml/graph/host_operands.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "attach/ggml/abi/layout.h"
#include "attach/ggml/graph/tensors.h"

namespace hostfence::ggml {

HostOperands::HostOperands(const Graph& graph) {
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

}  // namespace hostfence::ggml
