#pragma once

#include <string_view>

namespace hostfence {

// The parts of a frame that reads `FUNCTION at PLACE (ORIGIN)`, in which any two may be missing.
// A native frame's origin is `LIBRARY+OFFSET`, and a JavaScript frame's is `FILE:LINE:COLUMN`.
// A frame with no brackets is its own origin.
struct FrameParts {
  explicit FrameParts(std::string_view frame) : function(frame), origin(frame) {
    constexpr size_t kNowhere = std::string_view::npos;
    if (const size_t open = frame.rfind(" ("); open != kNowhere && frame.ends_with(')')) {
      function = frame.substr(0, open);
      origin = frame.substr(open + 2, frame.size() - open - 3);
    }
    if (const size_t at = function.find(" at "); at != kNowhere) {
      place = function.substr(at + 4);
      function = function.substr(0, at);
    }
  }

  std::string_view library() const { return origin.substr(0, origin.rfind("+0x")); }

  std::string_view function;
  std::string_view place;
  std::string_view origin;
};

// Gives a place without its trailing :LINE or :LINE:COLUMN.
inline std::string_view fileOf(std::string_view place) {
  for (int numbers = 0; numbers < 2; ++numbers) {
    const size_t colon = place.find_last_not_of("0123456789");
    if (colon == std::string_view::npos || colon + 1 == place.size() || place[colon] != ':') break;
    place = place.substr(0, colon);
  }
  return place;
}

}  // namespace hostfence
