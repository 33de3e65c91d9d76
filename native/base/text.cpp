#include "base/text.h"

#include <algorithm>
#include <array>
#include <charconv>

namespace hostfence {

std::string lowered(std::string_view text) {
  std::string result(text);
  for (char& letter : result) {
    if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
  }
  return result;
}

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kBlanks = " \t\r\n";
  text.remove_prefix(std::min(text.size(), text.find_first_not_of(kBlanks)));
  return text.substr(0, text.find_last_not_of(kBlanks) + 1);
}

std::string_view takeLine(std::string_view& rest) {
  const std::string_view line = rest.substr(0, rest.find_first_of("\r\n"));
  rest.remove_prefix(line.size());
  rest.remove_prefix(std::min<size_t>(rest.size(), rest.starts_with("\r\n") ? 2 : 1));
  return line;
}

namespace {

// The code point at the front of `text`, if it is one that reorders or breaks a line, and otherwise
// 0.
unsigned directionMarkAt(std::string_view text) {
  if (text.starts_with("\xd8\x9c")) return 0x61c;
  if (text.size() < 3 || text[0] != '\xe2' || (text[1] & 0xc0) != 0x80 || (text[2] & 0xc0) != 0x80)
    return 0;
  const auto point = static_cast<unsigned>(0x2000 | (text[1] & 0x3f) << 6 | (text[2] & 0x3f));
  const bool isMark = point == 0x200e || point == 0x200f || (point >= 0x2028 && point <= 0x202e) ||
                      (point >= 0x2066 && point <= 0x2069);
  return isMark ? point : 0;
}

std::string escaped(char letter, unsigned value, int digits) {
  std::string text{'\\', letter};
  for (int shift = 4 * (digits - 1); shift >= 0; shift -= 4)
    text += "0123456789abcdef"[value >> shift & 15];
  return text;
}

}  // namespace

std::string printable(std::string_view text) {
  std::string result;
  for (size_t i = 0; i < text.size(); ++i) {
    if (const unsigned mark = directionMarkAt(text.substr(i)); mark != 0) {
      result += escaped('u', mark, 4);
      i += mark < 0x800 ? 1 : 2;
      continue;
    }
    auto byte = static_cast<unsigned char>(text[i]);
    // U+0080 to U+009F are controls too, and take two bytes.
    const bool isWideControl = byte == 0xc2 && i + 1 < text.size() && (text[i + 1] & 0xe0) == 0x80;
    if (isWideControl) byte = static_cast<unsigned char>(text[++i]);
    // GitHub's and Azure's runners obey `##[error]` and the like anywhere in a line of a log.
    const bool opensCommand = byte == '[' && (result.ends_with("##") || result.ends_with("##vso"));
    if (isWideControl || opensCommand || byte < 0x20 || byte == 0x7f) {
      result += escaped('x', byte, 2);
    } else {
      result += text[i];
    }
  }
  return result;
}

std::string hex(uintptr_t value) {
  std::array<char, 16> digits{};
  return "0x" +
         std::string(digits.data(), std::to_chars(digits.begin(), digits.end(), value, 16).ptr);
}

}  // namespace hostfence
