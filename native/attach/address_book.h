#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>

#include "base/address_map.h"
#include "process/reporter.h"

namespace hostfence {

// An attachment may derive from this, to keep what only it knows of a buffer.
struct TrackedBuffer : std::enable_shared_from_this<TrackedBuffer> {
  std::string name;
  uint64_t size = 0;
  // The program knows a buffer by its address, by a handle such as a VkBuffer, or by neither.
  uintptr_t base = 0;
  const void* handle = nullptr;
  std::shared_ptr<Mapping> mapping;  // Only memory that hostfence allocated has a mapping.

  bool isChecked = false;
  BufferId id{};                   // Valid once the buffer is checked.
  std::optional<GuardKind> guard;  // Nothing for device memory.
  bool isFreed = false;
};

// A tracker's buffers. Not thread-safe: callers hold the tracker's mutex, also while they use a
// buffer that they do not own.
class AddressBook {
 public:
  struct Place {
    TrackedBuffer* buffer = nullptr;  // An address that is in no buffer has none.
    uint64_t offset = 0;
  };

  explicit AddressBook(Reporter& reporter) : reporter_(reporter) {}

  // Forgets the freed buffers that `buffer` takes the place of. Throws std::invalid_argument if it
  // meets a live one.
  void makeRoomFor(const TrackedBuffer& buffer);
  void add(const std::shared_ptr<TrackedBuffer>& buffer);
  // Finds the buffer that has all `size` bytes.
  Place find(const void* address, uint64_t size = 0) const;
  // Finds a buffer that has any of these addresses, or gives null.
  TrackedBuffer* meeting(uintptr_t base, uint64_t size) const;
  void forget(TrackedBuffer& buffer);

  // `check` and the two functions after it need checking to be on.
  void check(TrackedBuffer& buffer);
  // The buffer gets the strongest guard up to `wanted` that its memory and the options allow.
  void guard(TrackedBuffer& buffer, GuardKind wanted);
  // The latest freed buffers stay known, so that a use of one is a finding.
  void keepAsFreed(TrackedBuffer& buffer);

 private:
  Reporter& reporter_;
  AddressMap<std::shared_ptr<TrackedBuffer>> byAddress_;
  std::unordered_map<const void*, std::shared_ptr<TrackedBuffer>> byHandle_;
  std::deque<TrackedBuffer*> freed_;
  uint64_t freedBytesMapped_ = 0;
};

}  // namespace hostfence
