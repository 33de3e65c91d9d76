#pragma once

#include <array>
#include <bit>
#include <cstring>

#include "attach/ggml/abi/abi.h"

// Access to the objects whose tables differ between releases. Each is a table and then its fields,
// and every older table is the newest with some slots left out.
namespace hostfence::ggml {

// One bit for each slot of the newest table that a release does not have.
using AbsentSlots = uint32_t;

struct Layout {
  int apiVersion = 0;
  AbsentSlots bufferType = 0;
  AbsentSlots buffer = 0;
  AbsentSlots backend = 0;
  bool hasGraphUid = false;
  bool hasComputeFlag = false;  // Before it, every node of a graph is computed.
  bool hasUseCounts = false;    // Whether `useCountOf` finds them.
};

// The layout of the program's ggml, once the probe has set it.
inline constinit Layout layout;

template <typename Object>
struct Shape;

template <>
struct Shape<BufferType> {
  using Table = BufferTypeTable;
  using Fields = BufferTypeFields;
  static constexpr size_t kWordsBefore = 0;
  static constexpr AbsentSlots Layout::* kAbsent = &Layout::bufferType;
};

template <>
struct Shape<Buffer> {
  using Table = BufferTable;
  using Fields = BufferFields;
  static constexpr size_t kWordsBefore = 0;
  static constexpr AbsentSlots Layout::* kAbsent = &Layout::buffer;
};

template <>
struct Shape<Backend> {
  using Table = BackendTable;
  using Fields = BackendFields;
  static constexpr size_t kWordsBefore = 1;  // A backend starts with its guid.
  static constexpr AbsentSlots Layout::* kAbsent = &Layout::backend;
};

template <typename Object>
inline constexpr size_t kSlots = sizeof(typename Shape<Object>::Table) / sizeof(void*);

// Finds the word of the object that holds a slot of the newest table. The object's fields follow
// its last slot.
template <typename Object>
size_t wordOf(size_t slot, const Layout& in = layout) {
  const AbsentSlots absentBefore = in.*Shape<Object>::kAbsent & ((AbsentSlots{1} << slot) - 1);
  return Shape<Object>::kWordsBefore + slot - static_cast<size_t>(std::popcount(absentBefore));
}

template <typename Object>
bool hasSlot(size_t slot) {
  return (layout.*Shape<Object>::kAbsent >> slot & 1) == 0;
}

template <typename Object>
typename Shape<Object>::Fields& fieldsOf(Object* object) {
  void** fields = reinterpret_cast<void**>(object) + wordOf<Object>(kSlots<Object>);
  return *reinterpret_cast<typename Shape<Object>::Fields*>(fields);
}

// Absent slots are null.
template <typename Object>
typename Shape<Object>::Table tableOf(Object* object) {
  std::array<void*, kSlots<Object>> slots{};
  void** word = reinterpret_cast<void**>(object) + Shape<Object>::kWordsBefore;
  for (size_t slot = 0; slot < slots.size(); ++slot) {
    if (hasSlot<Object>(slot)) slots[slot] = *word++;
  }
  return std::bit_cast<typename Shape<Object>::Table>(slots);
}

template <typename Object>
void setTable(Object* object, const typename Shape<Object>::Table& table) {
  const auto slots = std::bit_cast<std::array<void*, kSlots<Object>>>(table);
  void** word = reinterpret_cast<void**>(object) + Shape<Object>::kWordsBefore;
  for (size_t slot = 0; slot < slots.size(); ++slot) {
    if (hasSlot<Object>(slot)) *word++ = slots[slot];
  }
}

// Room for an object of our own, in any layout.
template <typename Object>
class Owned {
 public:
  Object* get() { return reinterpret_cast<Object*>(words_.data()); }

  Object* fill(const typename Shape<Object>::Table& table,
               const typename Shape<Object>::Fields& fields) {
    setTable(get(), table);
    fieldsOf(get()) = fields;
    return get();
  }

 private:
  static constexpr size_t kFieldWords = sizeof(typename Shape<Object>::Fields) / sizeof(void*);
  std::array<void*, Shape<Object>::kWordsBefore + kSlots<Object> + kFieldWords> words_{};
};

inline void setGuid(Backend* backend, const uint8_t* guid) {
  std::memcpy(static_cast<void*>(backend), static_cast<const void*>(&guid), sizeof guid);
}

inline uint64_t uidOf(const Graph& graph) { return layout.hasGraphUid ? graph.uid : 0; }

inline void setUid(Graph& graph, uint64_t uid) {
  if (layout.hasGraphUid) graph.uid = uid;
}

}  // namespace hostfence::ggml
