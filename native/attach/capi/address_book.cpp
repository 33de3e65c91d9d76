#include "attach/capi/address_book.h"

#include <algorithm>
#include <stdexcept>

#include "base/text.h"

namespace hostfence::capi {
namespace {

constexpr size_t kMostFreed = 1024;
constexpr uint64_t kMostFreedBytesMapped = uint64_t{64} << 20;

// An empty buffer and a handle still have an address of their own.
uint64_t extentOf(const AddressBook::Buffer& buffer) {
  return buffer.memory == HOSTFENCE_MEMORY_HANDLE ? 1 : std::max<uint64_t>(buffer.size, 1);
}

}  // namespace

std::vector<uintptr_t> AddressBook::startsOf(const Buffer& buffer) {
  if (!buffer.mapping || !buffer.mapping->trappable()) return {buffer.base};
  return {buffer.base, reinterpret_cast<uintptr_t>(buffer.mapping->device())};
}

AddressBook::Buffer& AddressBook::add(Buffer buffer) {
  if (buffer.base == 0) throw std::invalid_argument("the buffer's address is NULL");
  if (buffer.size > uint64_t{1} << 63 || extentOf(buffer) > UINTPTR_MAX - buffer.base) {
    throw std::invalid_argument("the buffer runs past the end of memory");
  }
  const std::vector<uintptr_t> starts = startsOf(buffer);
  for (const uintptr_t start : starts) clearFor(start, buffer);

  const BufferId id = buffer.id = sanitizer_.addBuffer(buffer.name, buffer.size);
  Buffer& added = buffers_[id] = std::move(buffer);
  auto& index = added.memory == HOSTFENCE_MEMORY_HANDLE ? byHandle_ : byAddress_;
  for (const uintptr_t start : starts) index[start] = &added;
  return added;
}

void AddressBook::clearFor(uintptr_t start, const Buffer& added) {
  const auto& index = added.memory == HOSTFENCE_MEMORY_HANDLE ? byHandle_ : byAddress_;
  while (true) {
    auto before = index.lower_bound(start + extentOf(added));
    if (before == index.begin()) return;
    const auto& [otherStart, other] = *--before;
    if (otherStart + extentOf(*other) <= start) return;
    if (!other->isFreed) {
      throw std::invalid_argument("'" + added.name + "' overlaps '" + other->name +
                                  "', whose free has not been declared");
    }
    forget(other->id);
  }
}

AddressBook::Place AddressBook::find(const void* address) const {
  const auto wanted = reinterpret_cast<uintptr_t>(address);
  Place place;
  if (auto before = byAddress_.upper_bound(wanted); before != byAddress_.begin()) {
    const auto& [start, buffer] = *--before;
    if (wanted - start < extentOf(*buffer)) place = {buffer, wanted - start};
  }
  // A driver may make a handle in memory that was a buffer's, and the other way round.
  const auto handle = byHandle_.find(wanted);
  const bool isHandle = handle != byHandle_.end() && (!handle->second->isFreed || !place.buffer);
  return isHandle ? Place{handle->second, 0} : place;
}

AddressBook::Place AddressBook::at(const void* address) const {
  const Place place = find(address);
  if (place.buffer) return place;
  throw std::invalid_argument(hex(reinterpret_cast<uintptr_t>(address)) +
                              " is in no declared buffer");
}

AddressBook::Buffer& AddressBook::startingAt(const void* base) const {
  const Place place = at(base);
  if (place.offset == 0) return *place.buffer;
  throw std::invalid_argument("the address is " + std::to_string(place.offset) + " bytes into '" +
                              place.buffer->name + "', and must be its start");
}

void AddressBook::markFreed(Buffer& buffer) {
  if (std::exchange(buffer.isFreed, true)) return;
  if (buffer.mapping) freedBytesMapped_ += buffer.size;
  freed_.push_back(buffer.id);
  while (freed_.size() > kMostFreed || freedBytesMapped_ > kMostFreedBytesMapped) {
    forget(freed_.front());
  }
}

void AddressBook::forget(BufferId id) {
  // The guard goes before the pages that it protects.
  sanitizer_.forgetBuffer(id);
  const auto node = buffers_.extract(id);
  const Buffer& buffer = node.mapped();
  auto& index = buffer.memory == HOSTFENCE_MEMORY_HANDLE ? byHandle_ : byAddress_;
  for (const uintptr_t start : startsOf(buffer)) index.erase(start);
  if (buffer.mapping) freedBytesMapped_ -= buffer.size;
  freed_.erase(std::find(freed_.begin(), freed_.end(), id));
}

}  // namespace hostfence::capi
