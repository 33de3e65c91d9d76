#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace hostfence {

std::string lowered(std::string_view text);
std::string_view trimmed(std::string_view text);
// Takes one line, and its ending of any kind, off the front of `rest`.
std::string_view takeLine(std::string_view& rest);

// Escapes control characters, direction marks and CI commands, so that a name cannot steer a
// terminal or a CI runner, or forge a line of a report.
std::string printable(std::string_view text);
std::string hex(uintptr_t value);

}  // namespace hostfence
