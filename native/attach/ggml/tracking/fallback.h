#pragma once

#include <array>
#include <cstdint>

namespace hostfence::ggml {

// Why the ring made the host wait for a submit, as `sync` does, instead of letting it run ahead.
enum class Fallback : uint8_t {
  SharedResult,
  WatchedResult,
  PendingDownload,
  HostTensor,
  HostRefused,
  OverCap,
  NoMemory,
  OneSlot
};

struct FallbackText {
  const char* key;  // For the JSON report, where it is a contract.
  const char* explanation;
};

// The texts are in the order of `Fallback`.
inline constexpr auto kFallbacks = std::to_array<FallbackText>({
    {"shared-result", "a graph writes host memory that something outside it may read"},
    {"watched-result", "a graph writes host memory that an eval callback may read"},
    {"pending-download", "a download has yet to fill the host memory that is read"},
    {"host-tensor", "an asynchronous transfer is of a tensor in host memory"},
    {"host-refused", "a graph uses host memory, but the device refuses its own pinned memory"},
    {"over-cap", "the host memory that is read does not fit under ring_cap"},
    {"no-memory", "pinned memory for a slot could not be allocated"},
    {"one-slot", "there is only one slot, for want of ring_depth, ring_cap or pinned memory"},
});

}  // namespace hostfence::ggml
