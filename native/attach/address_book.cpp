#include "attach/address_book.h"

#include <algorithm>
#include <stdexcept>
#include <utility>

namespace hostfence {
namespace {

constexpr size_t kMostFreed = 1024;
constexpr uint64_t kMostFreedBytesMapped = uint64_t{64} << 20;

std::vector<uintptr_t> basesOf(const TrackedBuffer& buffer) {
  if (buffer.base == 0) return {};
  return buffer.mapping ? buffer.mapping->bases() : std::vector{buffer.base};
}

}  // namespace

void AddressBook::makeRoomFor(const TrackedBuffer& buffer) {
  const auto replace = [&](TrackedBuffer& other) {
    if (other.isFreed) return forget(other);
    throw std::invalid_argument("'" + buffer.name + "' overlaps '" + other.name +
                                "', whose free has not been declared");
  };
  if (const auto other = byHandle_.find(buffer.handle); other != byHandle_.end())
    replace(*other->second);
  for (const uintptr_t base : basesOf(buffer)) {
    while (TrackedBuffer* other = meeting(base, buffer.size)) replace(*other);
  }
}

void AddressBook::add(const std::shared_ptr<TrackedBuffer>& buffer) {
  if (buffer->handle) byHandle_[buffer->handle] = buffer;
  for (const uintptr_t base : basesOf(*buffer)) byAddress_.add({base, buffer->size, buffer});
}

AddressBook::Place AddressBook::find(const void* address, uint64_t size) const {
  Place place;
  if (const auto* found = byAddress_.holding(addressOf(address), size))
    place = {found->owner.get(), addressOf(address) - found->base};
  if (byHandle_.empty()) return place;
  // A driver may make a handle in memory that was a buffer's, and the other way round.
  const auto handle = byHandle_.find(address);
  const bool isHandle = handle != byHandle_.end() && (!handle->second->isFreed || !place.buffer);
  return isHandle ? Place{handle->second.get(), 0} : place;
}

TrackedBuffer* AddressBook::meeting(uintptr_t base, uint64_t size) const {
  const auto* found = byAddress_.meeting(base, size);
  return found ? found->owner.get() : nullptr;
}

void AddressBook::forget(TrackedBuffer& buffer) {
  const std::shared_ptr<TrackedBuffer> last = buffer.shared_from_this();
  // The guard goes before the pages that it protects.
  if (std::exchange(buffer.isChecked, false)) reporter_.sanitizer()->forgetBuffer(buffer.id);
  byHandle_.erase(buffer.handle);
  for (const uintptr_t base : basesOf(buffer)) byAddress_.remove({base, buffer.size, last});
  if (!buffer.isFreed) return;
  if (buffer.mapping) freedBytesMapped_ -= buffer.size;
  freed_.erase(std::find(freed_.begin(), freed_.end(), &buffer));
}

void AddressBook::check(TrackedBuffer& buffer) {
  buffer.id = reporter_.sanitizer()->addBuffer(buffer.name, buffer.size);
  buffer.isChecked = true;
}

void AddressBook::guard(TrackedBuffer& buffer, GuardKind wanted) {
  Sanitizer& sanitizer = *reporter_.sanitizer();
  const std::span bytes(reinterpret_cast<const std::byte*>(buffer.base), buffer.size);
  if (wanted == GuardKind::None) {
    sanitizer.guard(buffer.id, ByteSource());
  } else if (buffer.mapping) {
    sanitizer.guard(buffer.id, buffer.mapping, wanted);
  } else {
    sanitizer.guard(buffer.id, [bytes] { return bytes; });
  }
  const bool canTrap = buffer.mapping && buffer.mapping->trappable();
  buffer.guard =
      std::min({wanted, reporter_.options().guard, canTrap ? GuardKind::Trap : GuardKind::Compare});
}

void AddressBook::keepAsFreed(TrackedBuffer& buffer) {
  if (buffer.isFreed) return;
  freed_.push_back(&buffer);
  buffer.isFreed = true;
  if (buffer.mapping) freedBytesMapped_ += buffer.size;
  while (freed_.size() > kMostFreed || freedBytesMapped_ > kMostFreedBytesMapped) {
    forget(*freed_.front());
  }
}

}  // namespace hostfence
