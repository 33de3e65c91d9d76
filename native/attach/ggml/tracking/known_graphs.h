#pragma once

#include <optional>
#include <unordered_map>
#include <utility>
#include <vector>

#include "attach/ggml/graph/graph_image.h"
#include "attach/ggml/tracking/access_list.h"
#include "core/check/access_batch.h"

namespace hostfence::ggml {

// The accesses of the graphs that come to one backend again and again, as they do while a model
// decodes. This only saves listing them: each submit is still checked against all that is pending.
class KnownGraphs {
 public:
  explicit KnownGraphs(Attachment& attachment) : lookups_(attachment, Actor::Stream) {}

  // Gives null unless the graph, and every buffer that it uses, is just as it was when it was
  // noted.
  BatchRef find(const Graph& graph) noexcept;
  // `list` must have all of the graph's accesses. A graph is kept only once it comes a second time.
  void note(const Graph& graph, const AccessList& list) noexcept;

 private:
  struct Known {
    GraphImage image;
    BatchRef batch;
    // A new buffer may have the address of a freed one, but never its id.
    std::vector<std::pair<Buffer*, BufferId>> buffers;
  };

  AccessList lookups_;
  std::unordered_map<uint64_t, std::optional<Known>> byKey_;
  const Known* latest_ = nullptr;  // Most graphs repeat the one before, and so need no key.
  size_t nodesNoted_ = 0;
};

}  // namespace hostfence::ggml
