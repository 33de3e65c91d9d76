#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "attach/ggml/graph/graph_image.h"
#include "attach/ggml/tracking/access_list.h"
#include "core/check/access_batch.h"

namespace hostfence::ggml {

// The accesses of a graph that comes to a backend several times in a row, as while a model decodes.
// This only saves listing them: each submit is still checked against all that is pending. Only one
// graph is kept, because a server has graphs of ever new shapes, and its memory must not grow.
class RepeatedGraph {
 public:
  explicit RepeatedGraph(Attachment& attachment) : lookups_(attachment, Actor::Stream) {}

  // Gives null unless the graph, and every buffer that it uses, is just as it was when it was
  // noted.
  BatchRef find(const Graph& graph) noexcept;
  // `list` must have all of the graph's accesses. It is kept if it was also the last one noted.
  void note(const Graph& graph, const AccessList& list) noexcept;

 private:
  struct Known {
    GraphImage image;
    BatchRef batch;
    // A new buffer may have the address of a freed one, but never its id.
    std::vector<std::pair<Buffer*, BufferId>> buffers;
  };

  AccessList lookups_;
  std::optional<Known> known_;
  uint64_t lastKey_ = 0;
};

}  // namespace hostfence::ggml
