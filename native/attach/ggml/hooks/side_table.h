#pragma once

#include <memory>
#include <unordered_map>

#include "platform/fork.h"

namespace hostfence::ggml {

// How a hook finds its state, since ggml's objects have no spare field to keep it in. Thread-safe.
// The lock is never held while the caller uses a value.
template <typename Object, typename State>
class SideTable {
 public:
  // Never destroyed, because the program's destructors still call ggml.
  static SideTable& get() {
    static auto* const table = new SideTable;
    return *table;
  }

  std::shared_ptr<State> find(const Object* object) const {
    const std::lock_guard lock(mutex_);
    const auto found = states_.find(object);
    return found == states_.end() ? nullptr : found->second;
  }

  void put(const Object* object, std::shared_ptr<State> state) {
    const std::lock_guard lock(mutex_);
    states_[object] = std::move(state);
  }

  std::shared_ptr<State> take(const Object* object) {
    const std::lock_guard lock(mutex_);
    const auto node = states_.extract(object);
    return node ? std::move(node.mapped()) : nullptr;
  }

  // Removes the entry only if it is still `state`.
  void takeIf(const Object* object, const std::shared_ptr<State>& state) {
    const std::lock_guard lock(mutex_);
    const auto found = states_.find(object);
    if (found != states_.end() && found->second == state) states_.erase(found);
  }

 private:
  mutable Mutex mutex_;
  std::unordered_map<const Object*, std::shared_ptr<State>> states_;
};

// Puts `hook` in a table's slot, unless the slot is empty: ggml reads that as "unsupported".
template <typename Function>
void hookSlot(Function*& slot, Function* hook) {
  if (slot) slot = hook;
}

}  // namespace hostfence::ggml
