#pragma once

#include <deque>
#include <map>
#include <memory>
#include <string>
#include <unordered_map>

#include "core/sanitizer.h"
#include "hostfence.h"

namespace hostfence::capi {

// Finds a context's buffers by address or handle. Throws std::invalid_argument. Not thread-safe.
class AddressBook {
 public:
  struct Buffer {
    BufferId id{};
    std::string name;
    uintptr_t base = 0;
    uint64_t size = 0;
    hostfence_memory memory = HOSTFENCE_MEMORY_HOST;
    std::shared_ptr<Mapping> mapping;  // If hostfence allocated it.
    bool isFreed = false;
  };

  struct Place {
    Buffer* buffer = nullptr;
    uint64_t offset = 0;
  };

  explicit AddressBook(Sanitizer& sanitizer) : sanitizer_(sanitizer) {}

  // Gives it an id. It takes the place of freed buffers, and must meet no live one.
  Buffer& add(Buffer buffer);
  // With a null buffer if it is in none.
  Place find(const void* address) const;
  Place at(const void* address) const;
  Buffer& startingAt(const void* base) const;
  // The latest freed buffers stay known, so that a use of one is a finding.
  void markFreed(Buffer& buffer);

 private:
  // The addresses at which a buffer starts: two for a trappable mapping.
  static std::vector<uintptr_t> startsOf(const Buffer& buffer);
  void clearFor(uintptr_t start, const Buffer& added);
  void forget(BufferId id);

  Sanitizer& sanitizer_;
  std::unordered_map<BufferId, Buffer> buffers_;
  std::map<uintptr_t, Buffer*> byAddress_;
  std::map<uintptr_t, Buffer*> byHandle_;
  std::deque<BufferId> freed_;
  uint64_t freedBytesMapped_ = 0;
};

}  // namespace hostfence::capi
