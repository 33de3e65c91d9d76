#pragma once

#include <vector>

#include "base/interval_map.h"

namespace hostfence {

// Finds what owns an address. Owners may overlap, as a ggml buffer that wraps part of another does.
// An owner of no bytes still has its first address.
template <typename Owner>
class AddressMap {
 public:
  struct Entry {
    uint64_t base;
    uint64_t size;
    Owner owner;

    bool operator==(const Entry&) const = default;
  };

  void add(const Entry& entry) {
    change(entry, [&](std::vector<Entry>& entries) { entries.push_back(entry); });
  }
  void remove(const Entry& entry) {
    change(entry, [&](std::vector<Entry>& entries) { std::erase(entries, entry); });
  }

  // A lookup gives null if no entry fits. Its result is valid until the map changes.
  const Entry* holding(uint64_t address, uint64_t size = 0) const {
    const std::vector<Entry>* entries = map_.firstIn({address, address + 1});
    if (!entries) return nullptr;
    for (const Entry& entry : *entries) {
      if (size <= entry.size - (address - entry.base)) return &entry;
    }
    return nullptr;
  }
  const Entry* meeting(uint64_t address, uint64_t size) const {
    const std::vector<Entry>* entries = map_.firstIn(extentOf(address, size));
    return entries ? &entries->front() : nullptr;
  }

 private:
  static Range extentOf(uint64_t base, uint64_t size) {
    return {base, base + std::max<uint64_t>(size, 1)};
  }

  template <typename Edit>
  void change(const Entry& entry, Edit edit) {
    map_.update(extentOf(entry.base, entry.size), [&](Range, std::vector<Entry> entries) {
      edit(entries);
      return entries;
    });
  }

  IntervalMap<std::vector<Entry>> map_;
};

inline uintptr_t addressOf(const void* pointer) { return reinterpret_cast<uintptr_t>(pointer); }

}  // namespace hostfence
