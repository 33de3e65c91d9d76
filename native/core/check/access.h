#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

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

// A list that is filled anew for each call. Its accesses outlive `clear`, so that their labels keep
// their memory.
class ReusedAccesses {
 public:
  // The caller sets every field of the result.
  Access& add() {
    if (size_ == room_.size()) room_.emplace_back();
    return room_[size_++];
  }
  void clear() { size_ = 0; }
  std::span<const Access> all() const { return {room_.data(), size_}; }

 private:
  std::vector<Access> room_;
  size_t size_ = 0;
};

}  // namespace hostfence
