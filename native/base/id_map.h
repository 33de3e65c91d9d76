#pragma once

#include <array>
#include <cstddef>
#include <stdexcept>
#include <unordered_map>
#include <utility>

namespace hostfence {

// Values by ids that count up from 1. A value keeps its address until it is erased.
//
// The checker looks up several ids for each event, and std::unordered_map divides by a prime each
// time. So the latest lookups are remembered by the id's low bits.
template <typename Id, typename Value>
class IdMap {
 public:
  IdMap() = default;
  // The map remembers pointers to its own values, so a copy would point into the original.
  IdMap(const IdMap&) = delete;
  IdMap& operator=(IdMap&& other) noexcept {
    values_.swap(other.values_);
    recent_.swap(other.recent_);
    return *this;
  }

  Value* find(Id id) {
    const Recent& recent = recentFor(id);
    return recent.id == id ? recent.value : search(id);
  }
  const Value* find(Id id) const { return const_cast<IdMap*>(this)->find(id); }

  Value& at(Id id) {
    if (Value* found = find(id)) return *found;
    throw std::out_of_range("unknown id");
  }
  const Value& at(Id id) const { return const_cast<IdMap*>(this)->at(id); }

  Value& operator[](Id id) {
    Value* found = find(id);
    return found ? *found : emplace(id);
  }

  // The id must have no value yet.
  template <typename... Arguments>
  Value& emplace(Id id, Arguments&&... arguments) {
    recentFor(id) = {};
    return values_.try_emplace(id, std::forward<Arguments>(arguments)...).first->second;
  }

  void erase(Id id) {
    recentFor(id) = {};
    values_.erase(id);
  }

  bool empty() const { return values_.empty(); }
  auto begin() { return values_.begin(); }
  auto end() { return values_.end(); }

 private:
  // An entry may say that its id has no value. An unused one says that, rightly, of id 0.
  struct Recent {
    Id id{};
    Value* value = nullptr;
  };

  Recent& recentFor(Id id) const { return recent_[static_cast<size_t>(id) % recent_.size()]; }

  Value* search(Id id) {
    const auto found = values_.find(id);
    recentFor(id) = {id, found == values_.end() ? nullptr : &found->second};
    return recentFor(id).value;
  }

  std::unordered_map<Id, Value> values_;
  mutable std::array<Recent, 512> recent_;
};

}  // namespace hostfence
