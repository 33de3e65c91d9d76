#include "core/check/record_index.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "core/check/overlap.h"

namespace hostfence {
namespace {

uint64_t scrambled(uint64_t number) {
  for (int round = 0; round < 3; ++round) number = (number ^ number >> 32) * 0x9e3779b97f4a7c15;
  return number;
}

// Puts the columns of one matrix side by side, and the tiles of one column from top to bottom.
auto placeInIndex(const Outline& outline) {
  return std::tuple(outline.period, outline.phase.begin, outline.span.begin);
}

}  // namespace

struct RecordIndex::Search {
  Probe& probe;
  Tick after;
  Effort& effort;
  Overlap latest;

  bool mayImprove(const Summary& summary) {
    return summary.tick > after && (!latest.record || summary.sequence > latest.record->sequence) &&
           probe.mayMeet(summary.outline);
  }

  // Looks in the node's subtree for a record that is later than `latest`.
  void visit(const Node* node) {
    for (;;) {
      effort.spend(1);
      if (mayImprove(node->own)) {
        const Range bytes = overlapOf(node->record.access.footprint, probe.footprint(), effort);
        if (!bytes.empty()) latest = {&node->record, bytes};
      }
      auto [newer, older] = node->children;
      if (!newer || !mayImprove(newer->subtree)) {
        if (!older || !mayImprove(older->subtree)) return;
      } else if (!older || !mayImprove(older->subtree)) {
        older = newer;
      } else {
        if (newer->subtree.sequence < older->subtree.sequence) std::swap(newer, older);
        visit(newer);
        if (!mayImprove(older->subtree)) return;
      }
      node = older;
    }
  }
};

void RecordIndex::Summary::include(const Summary& other) {
  outline.enclose(other.outline);
  tick = std::max(tick, other.tick);
  sequence = std::max(sequence, other.sequence);
}

bool RecordIndex::Node::summarize() {
  Summary all = own;
  for (const Node* child : children) {
    if (child) all.include(child->subtree);
  }
  return std::exchange(subtree, all) != all;
}

void RecordIndex::add(const Record& record) {
  const Footprint& footprint = record.access.footprint;
  const Summary summary{Outline::of(footprint), record.tick, record.sequence};
  Node* parent = nullptr;
  Node** link = &root_;
  while (Node* node = *link) {
    node->subtree.include(summary);
    auto order = placeInIndex(summary.outline) <=> placeInIndex(node->own.outline);
    if (order == 0) order = footprint <=> node->record.access.footprint;
    if (order == 0) {
      node->record = record;
      node->own = summary;
      nodes_.splice(nodes_.end(), nodes_, node->position);
      return;
    }
    parent = node;
    link = &node->children[order > 0];
  }
  nodes_.push_back({parent, {}, summary, summary, scrambled(record.sequence), {}, record});
  Node& added = nodes_.back();
  added.position = std::prev(nodes_.end());
  *link = &added;
  while (added.parent && added.parent->priority < added.priority) rotateUp(added);
}

void RecordIndex::dropOldest() {
  Node& node = nodes_.front();
  while (node.children[0] && node.children[1]) {
    rotateUp(*node.children[node.children[1]->priority > node.children[0]->priority]);
  }
  Node* child = node.children[node.children[1] != nullptr];
  linkTo(node) = child;
  if (child) child->parent = node.parent;
  for (Node* above = node.parent; above && above->summarize();) above = above->parent;
  nodes_.pop_front();
}

RecordIndex::Node*& RecordIndex::linkTo(const Node& node) {
  return node.parent ? node.parent->children[node.parent->children[1] == &node] : root_;
}

void RecordIndex::rotateUp(Node& node) {
  Node& parent = *node.parent;
  const bool isRight = parent.children[1] == &node;
  Node* between = node.children[!isRight];
  linkTo(parent) = &node;
  node.parent = std::exchange(parent.parent, &node);
  node.children[!isRight] = &parent;
  parent.children[isRight] = between;
  if (between) between->parent = &parent;
  node.subtree = parent.subtree;
  parent.summarize();
}

Overlap RecordIndex::latestOverlap(Probe& probe, Tick after, Effort& effort) const {
  Search search{probe, after, effort, {}};
  if (root_ && search.mayImprove(root_->subtree)) search.visit(root_);
  return search.latest;
}

}  // namespace hostfence
