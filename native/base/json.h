#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

// Just enough to write JSON. The core runs inside other programs, so it links no library for this.
namespace hostfence::json {

std::string quote(std::string_view text);
std::string array(const std::vector<std::string>& elements);

class Object {
 public:
  // `value` is already JSON.
  Object& nested(std::string_view key, std::string_view value);
  Object& text(std::string_view key, std::string_view value) { return nested(key, quote(value)); }
  Object& number(std::string_view key, uint64_t value) {
    return nested(key, std::to_string(value));
  }
  Object& flag(std::string_view key, bool value) { return nested(key, value ? "true" : "false"); }
  std::string str() const { return "{" + members_ + "}"; }

 private:
  std::string members_;
};

}  // namespace hostfence::json
