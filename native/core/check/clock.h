#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "core/check/tick_tree.h"

namespace hostfence {

// How much of each stream's work is known to precede some point. Most clocks name a few streams,
// in a short list. One that outgrows its list moves those entries into a tree that it can share.
class Clock {
 public:
  using Entry = StreamTick;

  // Reads the ticks of streams in ascending order, for less than `at` takes for each.
  class Reader {
   public:
    explicit Reader(const Clock& clock) : clock_(clock), next_(clock.listed_.begin()) {}

    Tick at(StreamId stream) {
      while (next_ != clock_.listed_.end() && next_->stream < stream) ++next_;
      if (next_ != clock_.listed_.end() && next_->stream == stream) return next_->tick;
      const auto number = static_cast<uint32_t>(stream);
      if (number >= leafEnd_ && !clock_.tree_.empty()) {
        leaf_ = clock_.tree_.leafOf(stream);
        leafEnd_ =
            uint64_t{number} / TickTree::kLeafSize * TickTree::kLeafSize + TickTree::kLeafSize;
      }
      return leaf_ ? (*leaf_)[number % TickTree::kLeafSize] : 0;
    }

   private:
    const Clock& clock_;
    std::vector<Entry>::const_iterator next_;
    const TickTree::Leaf* leaf_ = nullptr;
    uint64_t leafEnd_ = 0;
  };

  Tick at(StreamId stream) const { return Reader(*this).at(stream); }

  // Becomes a copy of `other` that is advanced, for one allocation at most.
  void assign(const Clock& other, StreamId stream, Tick tick) {
    listed_.reserve(other.listed_.size() + 1);
    listed_ = other.listed_;
    if (!tree_.empty() || !other.tree_.empty()) tree_ = other.tree_;
    advance({stream, tick});
  }

  // Leaves out entries for which `isOver` holds, where that is cheap. It must hold of them for
  // good.
  template <typename Predicate>
  void join(const Clock& other, Predicate isOver) {
    if (!tree_.empty() || !other.tree_.empty()) {
      tree_.join(other.tree_);
      if (tree_.allOver(isOver)) tree_ = {};
      std::erase_if(listed_, [&](Entry entry) { return entry.tick <= tree_.at(entry.stream); });
    }
    for (const Entry entry : other.listed_) advance(entry);
    std::erase_if(listed_, isOver);
    if (listed_.size() <= kLongestList) return;
    tree_.join(listed_);
    listed_.clear();
  }

  // Whether `isOver` holds of every entry. It is not asked again of shared entries that were over.
  template <typename Predicate>
  bool allOver(Predicate isOver) const {
    for (const Entry entry : listed_) {
      if (!isOver(entry)) return false;
    }
    return tree_.empty() || tree_.allOver(isOver);
  }

 private:
  static constexpr size_t kLongestList = 16;

  // Never moves an entry back.
  void advance(Entry entry) {
    if (!tree_.empty() && entry.tick <= tree_.at(entry.stream)) return;
    auto found = listed_.begin();
    while (found != listed_.end() && found->stream < entry.stream) ++found;
    if (found == listed_.end()) {
      listed_.push_back(entry);
    } else if (found->stream != entry.stream) {
      listed_.insert(found, entry);
    } else {
      found->tick = std::max(found->tick, entry.tick);
    }
  }

  std::vector<Entry> listed_;  // In order of stream, and each later than the tree's.
  TickTree tree_;
};

}  // namespace hostfence
