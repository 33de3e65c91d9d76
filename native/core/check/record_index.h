#pragma once

#include <cstdint>
#include <list>

#include "core/check/access.h"
#include "core/check/clock.h"
#include "core/check/effort.h"
#include "core/check/outline.h"
#include "platform/call.h"

namespace hostfence {

// A pending access of a stream.
struct Record {
  Access access;
  CallRef call;
  uint64_t line = 0;
  Tick tick = 0;
  uint64_t sequence = 0;  // Orders the accesses within one submit as well.
};

struct Overlap {
  const Record* record = nullptr;  // Valid until its lane is next used.
  Range bytes;
};

// Records of one stream, by age and by place.
//
// The places are a treap: a search tree that random priorities keep shallow. Each node knows the
// outline and the newest record of its subtree, so a search passes over a subtree that is elsewhere
// in the buffer, that has been waited for, or that is older than the best record so far.
class RecordIndex {
 public:
  RecordIndex() = default;
  // The nodes point to each other, so a copy would point into the original.
  RecordIndex(const RecordIndex&) = delete;

  bool empty() const { return nodes_.empty(); }
  size_t size() const { return nodes_.size(); }
  const Record& oldest() const { return nodes_.front().record; }

  // `record` must be the newest. It replaces one of the same footprint, since whatever is ordered
  // after the one is ordered after the other too.
  void add(const Record& record);
  void dropOldest();

  // The latest record that overlaps the probe and comes after `after`, if there is one.
  Overlap latestOverlap(Probe& probe, Tick after, Effort& effort) const;
  // Visits the oldest record first.
  template <typename Visit>
  void forEach(Visit visit) const {
    for (const Node& node : nodes_) visit(node.record);
  }

 private:
  struct Node;

  struct Summary {
    Outline outline;
    Tick tick = 0;  // The tick and the sequence are the newest record's.
    uint64_t sequence = 0;

    void include(const Summary& other);
    bool operator==(const Summary&) const = default;
  };

  struct Node {
    Node* parent = nullptr;
    std::array<Node*, 2> children{};
    Summary subtree;
    Summary own;
    uint64_t priority = 0;  // No child has a higher one.
    std::list<Node>::iterator position;
    Record record;

    // Returns whether `subtree` changed.
    bool summarize();
  };

  struct Search;

  Node*& linkTo(const Node& node);
  void rotateUp(Node& node);

  std::list<Node> nodes_;  // The oldest node comes first.
  Node* root_ = nullptr;
};

}  // namespace hostfence
