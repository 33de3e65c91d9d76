#include "attach/ggml/tracking/repeated_graph.h"

#include <algorithm>

namespace hostfence::ggml {
namespace {

BufferId idOf(const TrackedBuffer* buffer) { return buffer ? buffer->id : BufferId{}; }

}  // namespace

BatchRef RepeatedGraph::find(const Graph& graph) noexcept {
  if (!known_ || !known_->image.matches(graph)) return nullptr;
  const Known& known = *known_;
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

void RepeatedGraph::note(const Graph& graph, const AccessList& list) noexcept {
  const uint64_t key = keyOf(graph);
  if (std::exchange(lastKey_, key) != key) return;
  try {
    const std::span accesses = list.accesses();
    Known known{GraphImage(graph),
                std::make_shared<AccessBatch>(std::vector(accesses.begin(), accesses.end())),
                {}};
    for (const auto& [buffer, tracked] : list.seen())
      known.buffers.emplace_back(buffer, idOf(tracked));
    known_ = std::move(known);
  } catch (const std::bad_alloc&) {
    known_.reset();
  }
}

}  // namespace hostfence::ggml
