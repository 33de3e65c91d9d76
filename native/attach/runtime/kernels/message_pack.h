#pragma once

#include <cstdint>
#include <stdexcept>
#include <string_view>

namespace hostfence::runtime {

// Reads the part of MessagePack that a code object's metadata uses. The code runs inside other
// programs, so it links no library for this. Anything unexpected throws std::invalid_argument.
class MessagePack {
 public:
  explicit MessagePack(std::string_view bytes) : rest_(bytes) {}

  std::string_view text() { return take(expect(Type::Text)); }
  uint64_t number() { return expect(Type::Scalar); }

  template <typename Visit>
  void forEachElement(Visit visit) {
    for (uint64_t left = expect(Type::Array); left > 0; --left) visit();
  }

  // `visit(key)` reads the key's value and returns true, or leaves it to be skipped.
  template <typename Visit>
  void forEachKey(Visit visit) {
    for (uint64_t left = expect(Type::Map); left > 0; --left) {
      if (!visit(text())) skip();
    }
  }

 private:
  enum class Type : uint8_t { Scalar, Text, Array, Map };

  struct Head {
    Type type;
    uint64_t value;  // A scalar has its value here, and anything else its length.
  };

  std::string_view take(uint64_t size) {
    if (size > rest_.size()) throw std::invalid_argument("the metadata is cut short");
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return taken;
  }

  uint64_t bigEndian(uint64_t size) {
    uint64_t value = 0;
    for (const char byte : take(size)) value = value << 8 | static_cast<unsigned char>(byte);
    return value;
  }

  Head head() {
    const uint64_t tag = bigEndian(1);
    if (tag < 0x80 || tag >= 0xe0 || (tag >= 0xc0 && tag <= 0xc3)) return {Type::Scalar, tag};
    if (tag < 0x90) return {Type::Map, tag & 0xf};
    if (tag < 0xa0) return {Type::Array, tag & 0xf};
    if (tag < 0xc0) return {Type::Text, tag & 0x1f};
    if (tag >= 0xcc && tag <= 0xd3) return {Type::Scalar, bigEndian(1U << (tag & 3))};
    if (tag >= 0xd9 && tag <= 0xdb) return {Type::Text, bigEndian(1U << (tag - 0xd9))};
    if (tag >= 0xdc) return {tag < 0xde ? Type::Array : Type::Map, bigEndian(2U << (tag & 1))};
    throw std::invalid_argument("the metadata has an unknown type");
  }

  uint64_t expect(Type type) {
    const Head next = head();
    if (next.type != type) throw std::invalid_argument("the metadata has an unexpected type");
    return next.value;
  }

  // Counting instead of recursing keeps deep nesting from using up the program's stack.
  void skip() {
    for (uint64_t left = 1; left > 0; --left) {
      const auto [type, length] = head();
      if (type == Type::Text) take(length);
      if (type == Type::Array) left += length;
      if (type == Type::Map) left += 2 * length;
    }
  }

  std::string_view rest_;
};

}  // namespace hostfence::runtime
