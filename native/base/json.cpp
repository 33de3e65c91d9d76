#include "base/json.h"

namespace hostfence::json {

std::string quote(std::string_view text) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string result = "\"";
  for (const char letter : text) {
    const auto byte = static_cast<unsigned char>(letter);
    if (byte < 0x20) {
      result += {'\\', 'u', '0', '0', kDigits[byte >> 4], kDigits[byte & 15]};
    } else {
      if (letter == '"' || letter == '\\') result += '\\';
      result += letter;
    }
  }
  return result + '"';
}

std::string array(const std::vector<std::string>& elements) {
  std::string result = "[";
  for (const std::string& element : elements) {
    if (result.size() > 1) result += ',';
    result += element;
  }
  return result + ']';
}

Object& Object::nested(std::string_view key, std::string_view value) {
  if (!members_.empty()) members_ += ',';
  members_.append(quote(key)).append(":").append(value);
  return *this;
}

}  // namespace hostfence::json
