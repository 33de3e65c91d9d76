#pragma once

#include <memory>
#include <optional>
#include <string>

#include "attach/ggml/abi/abi.h"
#include "base/range_set.h"
#include "core/check/finding.h"
#include "platform/fork.h"

// ggml's buffers, while checking or a safe policy is on. Their tables are hooked, so that their
// blocking calls count as host accesses, and can wait for pending work.
namespace hostfence::ggml {

// A buffer as the sanitizer knows it.
struct Tracked {
  BufferId id;
  std::string name;
  uint64_t size;
  std::optional<GuardKind> guard;  // Nothing for device memory.
};

class KnownBuffer {
 public:
  explicit KnownBuffer(Buffer* buffer) : buffer_(buffer) {}

  bool holdsWeights() const;
  // Null until a stream uses it. Before that nothing in it can race, and its usage may not be set.
  std::shared_ptr<const Tracked> tracked() const;
  std::shared_ptr<const Tracked> track();

  BufferTable original{};
  Range hostAddresses;  // Empty for device memory.
  bool isPinned = false;

 private:
  Buffer* buffer_;
  mutable Mutex mutex_;
  std::shared_ptr<const Tracked> tracked_;
};

// Null if there is nothing to check or protect, or the buffer holds no tensors. May be called
// again.
std::shared_ptr<KnownBuffer> hookBuffer(Buffer* buffer);
// The host buffer that has all of these addresses, or null.
std::shared_ptr<KnownBuffer> hostBufferAt(Range addresses);
// Call before a buffer's memory goes. A second call does nothing.
void onBufferFree(Buffer* buffer);

}  // namespace hostfence::ggml
