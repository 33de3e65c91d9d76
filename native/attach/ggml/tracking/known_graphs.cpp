#include "attach/ggml/tracking/known_graphs.h"

#include <algorithm>

#include "attach/ggml/graph/tensors.h"

namespace hostfence::ggml {
namespace {

// A kept node takes about 1 KiB. This is a few graphs of the largest models.
constexpr size_t kMostNodesNoted = 32768;

BufferId idOf(const TrackedBuffer* buffer) { return buffer ? buffer->id : BufferId{}; }

}  // namespace

BatchRef KnownGraphs::find(const Graph& graph) noexcept {
  if (!latest_ || !latest_->image.matches(graph)) {
    const auto found = byKey_.find(keyOf(graph));
    latest_ = found != byKey_.end() && found->second ? &*found->second : nullptr;
    if (!latest_ || !latest_->image.matches(graph)) return nullptr;
  }
  const Known& known = *latest_;
  bool hasSameBuffers = false;
  try {
    hasSameBuffers = std::ranges::all_of(known.buffers, [&](const auto& buffer) {
      return idOf(lookups_.trackedOf(buffer.first)) == buffer.second;
    });
  } catch (...) {  // NOLINT(bugprone-empty-catch): listing the graph will meet this failure too.
  }
  lookups_.clear();
  return hasSameBuffers ? known.batch : nullptr;
}

void KnownGraphs::note(const Graph& graph, const AccessList& list) noexcept {
  latest_ = nullptr;
  nodesNoted_ += nodesOf(graph).size() + 1;
  if (nodesNoted_ > kMostNodesNoted) {
    byKey_.clear();
    nodesNoted_ = 0;
    return;
  }
  try {
    const auto [entry, isFirstTime] = byKey_.try_emplace(keyOf(graph));
    if (isFirstTime) return;
    const std::span accesses = list.accesses();
    Known known{GraphImage(graph),
                std::make_shared<AccessBatch>(std::vector(accesses.begin(), accesses.end())),
                {}};
    for (const auto& [buffer, tracked] : list.seen())
      known.buffers.emplace_back(buffer, idOf(tracked));
    entry->second = std::move(known);
  } catch (const std::bad_alloc&) {
    byKey_.clear();
  }
}

}  // namespace hostfence::ggml
