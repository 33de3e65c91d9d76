#include "attach/runtime/model/graph.h"

#include <algorithm>
#include <map>
#include <utility>

namespace hostfence::runtime {
namespace {

// The result lacks the nodes of a cycle.
std::vector<size_t> inOrderOfDependence(const Graph& graph) {
  std::vector<std::vector<size_t>> followers(graph.nodes.size());
  std::vector<size_t> unmet(graph.nodes.size());
  std::vector<size_t> order;
  for (size_t node = 0; node < graph.nodes.size(); ++node) {
    for (const size_t earlier : graph.nodes[node].after) followers[earlier].push_back(node);
    unmet[node] = graph.nodes[node].after.size();
    if (unmet[node] == 0) order.push_back(node);
  }
  for (size_t done = 0; done < order.size(); ++done) {
    for (const size_t follower : followers[order[done]]) {
      if (--unmet[follower] == 0) order.push_back(follower);
    }
  }
  return order;
}

}  // namespace

std::optional<size_t> Graph::positionOf(Handle node) const {
  // A new node mostly depends on the latest ones.
  for (size_t position = nodes.size(); node && position-- > 0;) {
    if (nodes[position].handle == node) return position;
  }
  return std::nullopt;
}

ExecutableGraph::ExecutableGraph(ApiCall& call, Graph graph)
    : graph_(std::move(graph)),
      order_(inOrderOfDependence(graph_)),
      branchOf_(graph_.nodes.size()),
      isFollowedElsewhere_(graph_.nodes.size()) {
  call.require(order_.size() == graph_.nodes.size());
  std::vector<size_t> lastOfBranch;
  for (const size_t node : order_) {
    const std::vector<size_t>& after = graph_.nodes[node].after;
    // A node goes on with a branch only if it depends on that branch's last node.
    const auto continued = std::ranges::find_if(
        after, [&](size_t earlier) { return lastOfBranch[branchOf_[earlier]] == earlier; });
    branchOf_[node] = continued == after.end() ? lastOfBranch.size() : branchOf_[*continued];
    if (continued == after.end()) lastOfBranch.emplace_back();
    lastOfBranch[branchOf_[node]] = node;
    for (const size_t earlier : after) {
      if (branchOf_[earlier] != branchOf_[node]) isFollowedElsewhere_[earlier] = true;
    }
  }
  furtherBranches_.resize(std::max<size_t>(lastOfBranch.size(), 1) - 1);
}

bool ExecutableGraph::update(const Graph& graph) {
  const auto isAlike = [](const Graph::Node& one, const Graph::Node& other) {
    return one.work.type == other.work.type && one.after == other.after;
  };
  if (!std::ranges::equal(graph_.nodes, graph.nodes, isAlike)) return false;
  for (size_t node = 0; node < graph.nodes.size(); ++node)
    graph_.nodes[node].work = graph.nodes[node].work;
  return true;
}

void ExecutableGraph::replace(ApiCall& call, Graph graph) {
  ExecutableGraph newer(call, std::move(graph));
  newer.lastLaunch_ = lastLaunch_;
  closeBranches();
  *this = std::move(newer);
}

void ExecutableGraph::launch(ApiCall& call, Streams& streams, RuntimeStream& stream,
                             const std::function<void(RuntimeStream&, const Work&)>& submit) {
  // Both vendors order a launch after the earlier launches of the same executable.
  if (lastLaunch_) stream.follow(*lastLaunch_, call.site());
  for (size_t i = 0; i < furtherBranches_.size(); ++i) {
    auto& branch = furtherBranches_[i];
    if (!branch)
      branch = streams.makeHidden("graph branch " + std::to_string(i + 1), stream.facts.device);
    branch->follow(stream.tail(), call.site());
  }
  std::map<size_t, FencedEvent> ends;
  for (const size_t node : order_) {
    RuntimeStream& branch = branchOf_[node] == 0 ? stream : *furtherBranches_[branchOf_[node] - 1];
    for (const size_t earlier : graph_.nodes[node].after) {
      if (branchOf_[earlier] != branchOf_[node]) branch.follow(ends.at(earlier), call.site());
    }
    submit(branch, graph_.nodes[node].work);
    if (isFollowedElsewhere_[node]) ends.emplace(node, branch.tail());
  }
  for (const auto& branch : furtherBranches_) stream.follow(branch->tail(), call.site());
  lastLaunch_ = stream.tail();
}

void ExecutableGraph::closeBranches() {
  for (const auto& branch : furtherBranches_) {
    if (branch) branch->close();
  }
}

}  // namespace hostfence::runtime
