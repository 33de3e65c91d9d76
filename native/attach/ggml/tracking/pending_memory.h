#pragma once

#include <algorithm>
#include <optional>
#include <unordered_map>
#include <vector>

#include "attach/ggml/abi/abi.h"
#include "core/check/access.h"
#include "core/check/clock.h"
#include "platform/fork.h"

namespace hostfence::ggml {

// The memory that one backend's pending work uses, for the policies, which run with checking off
// too. Thread-safe.
class PendingMemory {
 public:
  void noteBuffer(Tick tick, const Buffer* buffer) {
    const std::lock_guard lock(mutex_);
    buffers_[buffer] = tick;
  }

  // The caller's side of a transfer.
  void noteTransfer(Tick tick, Range addresses, Mode mode) {
    const std::lock_guard lock(mutex_);
    transfers_.push_back({tick, addresses, mode});
  }

  // Counts all memory as in use until `tick` is retired, for work whose memory could not be noted.
  void noteEverything(Tick tick) noexcept {
    const std::lock_guard lock(mutex_);
    everythingUntil_ = tick;
  }

  void retire(Tick waited) {
    const std::lock_guard lock(mutex_);
    if (everythingUntil_ <= waited) everythingUntil_.reset();
    std::erase_if(buffers_, [&](const auto& use) { return use.second <= waited; });
    std::erase_if(transfers_, [&](const Transfer& done) { return done.tick <= waited; });
  }

  bool hasDownload(Range addresses) const {
    const std::lock_guard lock(mutex_);
    if (everythingUntil_) return true;
    return std::any_of(transfers_.begin(), transfers_.end(), [&](const Transfer& transfer) {
      return transfer.mode == Mode::Write && transfer.addresses.overlaps(addresses);
    });
  }

  // An upload is done with a pageable source at once, and those addresses may be another's by now.
  bool uses(const Buffer* buffer, Range hostAddresses, bool isPinned) const {
    const std::lock_guard lock(mutex_);
    return everythingUntil_ || buffers_.contains(buffer) ||
           std::any_of(transfers_.begin(), transfers_.end(), [&](const Transfer& transfer) {
             return (isPinned || transfer.mode == Mode::Write) &&
                    transfer.addresses.overlaps(hostAddresses);
           });
  }

 private:
  struct Transfer {
    Tick tick;
    Range addresses;
    Mode mode;
  };

  mutable Mutex mutex_;
  std::unordered_map<const Buffer*, Tick> buffers_;
  std::vector<Transfer> transfers_;
  std::optional<Tick> everythingUntil_;
};

}  // namespace hostfence::ggml
