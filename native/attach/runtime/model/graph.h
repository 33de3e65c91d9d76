#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "attach/runtime/model/streams.h"
#include "attach/runtime/model/work.h"

namespace hostfence::runtime {

struct Graph {
  struct Node {
    Work work;
    std::vector<size_t> after;  // The node depends on the nodes at these positions.
    Handle handle;              // A node that a real runtime has captured has no known handle.
  };

  std::vector<Node> nodes;

  std::optional<size_t> positionOf(Handle node) const;
};

// A graph that is ready to launch. Nodes that have no order between them run on different streams,
// so the checker and the virtual device both leave them unordered. Branch 0 is the launch's stream.
class ExecutableGraph {
 public:
  // Fails the call if the graph has a cycle.
  ExecutableGraph(ApiCall& call, Graph graph);

  // Takes the work of a graph of the same shape. Returns false, having changed nothing, for
  // another.
  bool update(const Graph& graph);
  // Takes a graph of any shape.
  void replace(ApiCall& call, Graph graph);
  Graph& graph() { return graph_; }

  // Calls `submit(stream, work)` for each node.
  void launch(ApiCall& call, Streams& streams, RuntimeStream& stream,
              const std::function<void(RuntimeStream&, const Work&)>& submit);
  void closeBranches();

 private:
  Graph graph_;
  std::vector<size_t> order_;
  std::vector<size_t> branchOf_;
  std::vector<bool> isFollowedElsewhere_;
  std::vector<std::shared_ptr<RuntimeStream>> furtherBranches_;
  std::optional<FencedEvent> lastLaunch_;
};

}  // namespace hostfence::runtime
