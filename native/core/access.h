#pragma once

#include <cstdint>

#include "core/footprint.h"
#include "core/label.h"

namespace hostfence {

// A number is never reused, so a stale one cannot name a newer buffer.
enum class BufferId : uint64_t {};

enum class Mode : uint8_t { Read, Write, Free };

struct Access {
  BufferId buffer{};
  Mode mode = Mode::Read;
  Footprint footprint;
  Label label;  // The data: usually a tensor's name.
  Label op;     // The work that touches it, if there is more to say than the call's name.
};

}  // namespace hostfence
