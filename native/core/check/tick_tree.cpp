#include "core/check/tick_tree.h"

#include <algorithm>
#include <atomic>
#include <utility>

namespace hostfence {
namespace {

constinit std::atomic<size_t> liveTickNodes{0};

}  // namespace

TickTree::Node::Node(uint64_t streams) : width(streams) {
  if (width > kLeafSize) content.emplace<Branches>();
  liveTickNodes.fetch_add(1, std::memory_order_relaxed);
}

TickTree::Node::~Node() { liveTickNodes.fetch_sub(1, std::memory_order_relaxed); }

size_t TickTree::totalBytes() {
  return liveTickNodes.load(std::memory_order_relaxed) * sizeof(Node);
}

const TickTree::Leaf* TickTree::leafOf(StreamId stream) const {
  const auto number = static_cast<uint64_t>(stream);
  const Node* node = root_.get();
  if (!node || number >= node->width) return nullptr;
  while (node && node->width > kLeafSize) {
    const int shift = __builtin_ctzll(node->width / kBranches);
    node = std::get<Branches>(node->content)[(number >> shift) % kBranches].get();
  }
  return node ? &std::get<Leaf>(node->content) : nullptr;
}

void TickTree::join(std::span<const StreamTick> entries) {
  uint64_t width = kLeafSize;
  for (const StreamTick entry : entries) {
    while (static_cast<uint64_t>(entry.stream) >= width) width *= kBranches;
  }
  const auto added = std::make_shared<Node>(width);
  for (const auto [stream, tick] : entries) {
    const auto number = static_cast<uint64_t>(stream);
    Node* node = added.get();
    while (node->width > kLeafSize) {
      const uint64_t narrower = node->width / kBranches;
      NodeRef& branch = std::get<Branches>(node->content)[number / narrower % kBranches];
      if (!branch) branch = std::make_shared<Node>(narrower);
      node = branch.get();
    }
    std::get<Leaf>(node->content)[number % kLeafSize] = tick;
  }
  root_ = joined(root_, added);
}

// Where the two are equal the result is theirs, so that trees which meet come to share their nodes.
TickTree::NodeRef TickTree::joined(const NodeRef& ours, const NodeRef& theirs) {
  if (!theirs || theirs->isOver) return ours && !ours->isOver ? ours : nullptr;
  if (!ours || ours->isOver || ours == theirs) return theirs;
  const uint64_t width = std::max(ours->width, theirs->width);
  if (width == kLeafSize) return joinedLeaves(ours, theirs);

  // A narrower root stands for the first branch of a wider one.
  const NodeRef none;
  const auto branchOf = [&](const NodeRef& node, size_t i) -> const NodeRef& {
    if (node->width == width) return std::get<Branches>(node->content)[i];
    // NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): no caller passes a temporary.
    return i == 0 ? node : none;
  };
  Branches branches;
  for (size_t i = 0; i < kBranches; ++i)
    branches[i] = joined(branchOf(ours, i), branchOf(theirs, i));
  for (const NodeRef* known : {&theirs, &ours}) {
    if ((*known)->width == width && std::get<Branches>((*known)->content) == branches)
      return *known;
  }
  while (branches[0] && branches[0]->width < width / kBranches) {
    auto wider = std::make_shared<Node>(branches[0]->width * kBranches);
    std::get<Branches>(wider->content)[0] = std::move(branches[0]);
    branches[0] = std::move(wider);
  }
  auto node = std::make_shared<Node>(width);
  std::get<Branches>(node->content) = std::move(branches);
  return node;
}

TickTree::NodeRef TickTree::joinedLeaves(const NodeRef& ours, const NodeRef& theirs) {
  const Leaf& ourTicks = std::get<Leaf>(ours->content);
  const Leaf& theirTicks = std::get<Leaf>(theirs->content);
  Leaf latest;
  for (size_t i = 0; i < kLeafSize; ++i) latest[i] = std::max(ourTicks[i], theirTicks[i]);
  if (latest == theirTicks) return theirs;
  if (latest == ourTicks) return ours;
  auto node = std::make_shared<Node>(kLeafSize);
  std::get<Leaf>(node->content) = latest;
  return node;
}

}  // namespace hostfence
