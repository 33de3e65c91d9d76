#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <variant>

namespace hostfence {

// Streams are numbered from 1, and a number is never reused.
enum class StreamId : uint32_t {};
inline constexpr StreamId kHost{0};

// A stream's submits are numbered from 1. Tick 0 is the time before the first.
using Tick = uint64_t;

struct StreamTick {
  StreamId stream;
  Tick tick;
};

// A tick for each of many streams. Copies share their nodes, and a change makes new nodes only
// where the ticks differ, so that each event of a long chain of streams takes little memory.
class TickTree {
 public:
  static constexpr uint32_t kLeafSize = 32;
  using Leaf = std::array<Tick, kLeafSize>;

  bool empty() const { return !root_; }
  // The ticks of the `kLeafSize` streams around this one. Null stands for zeros.
  const Leaf* leafOf(StreamId stream) const;
  Tick at(StreamId stream) const {
    const Leaf* leaf = root_ ? leafOf(stream) : nullptr;
    return leaf ? (*leaf)[static_cast<uint32_t>(stream) % kLeafSize] : 0;
  }

  // A merge keeps the later tick of each stream.
  void join(const TickTree& other) { root_ = joined(root_, other.root_); }
  void join(std::span<const StreamTick> entries);

  // Whether `isOver` holds of every entry. An entry that is over must stay so: a node of such
  // entries is marked, for all trees that share it, and from then on may count as zeros.
  template <typename Predicate>
  bool allOver(Predicate isOver) const {
    return allOver(root_, 0, isOver);
  }

  // The memory of all trees in the process.
  static size_t totalBytes();

 private:
  static constexpr uint32_t kBranches = 16;
  struct Node;
  using NodeRef = std::shared_ptr<Node>;
  using Branches = std::array<NodeRef, kBranches>;

  // Only `isOver` changes once a node is shared.
  struct Node {
    explicit Node(uint64_t streams);
    ~Node();
    Node(const Node&) = delete;

    uint64_t width;  // The node spans this many streams. A root starts at stream 0.
    bool isOver = false;
    std::variant<Leaf, Branches> content;
  };

  static NodeRef joined(const NodeRef& ours, const NodeRef& theirs);
  static NodeRef joinedLeaves(const NodeRef& ours, const NodeRef& theirs);

  template <typename Predicate>
  static bool allOver(const NodeRef& node, uint64_t first, Predicate& isOver) {
    if (!node || node->isOver) return true;
    if (const Leaf* leaf = std::get_if<Leaf>(&node->content)) {
      for (const Tick tick : *leaf) {
        const StreamId stream{static_cast<uint32_t>(first++)};
        if (tick != 0 && !isOver(StreamTick{stream, tick})) return false;
      }
    } else {
      for (const NodeRef& branch : std::get<Branches>(node->content)) {
        if (!allOver(branch, first, isOver)) return false;
        first += node->width / kBranches;
      }
    }
    node->isOver = true;
    return true;
  }

  NodeRef root_;
};

}  // namespace hostfence
