#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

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

  // Reuses the labels' memory, which is most of the cost of making a new access.
  void set(BufferId in, Mode how, const Footprint& bytes, std::string_view data,
           std::string_view work) {
    buffer = in;
    mode = how;
    footprint = bytes;
    label = data;
    op = work;
  }
};

}  // namespace hostfence
