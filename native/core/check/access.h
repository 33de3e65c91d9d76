#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "base/mode.h"
#include "core/check/footprint.h"
#include "core/check/label.h"

namespace hostfence {

// A number is never reused, so a stale one cannot name a newer buffer.
enum class BufferId : uint64_t {};

struct Access {
  BufferId buffer{};
  Mode mode = Mode::Read;
  Footprint footprint;
  Label label;  // The data: usually a tensor's name.
  Label op;     // The work that touches it, if there is more to say than the call's name.
  // A tensor's type, shape and use. Few accesses have this, so the rest only copy a null pointer.
  std::shared_ptr<const std::string> tensor{};
};

}  // namespace hostfence
