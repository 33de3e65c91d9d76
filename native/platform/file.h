#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

namespace hostfence {

// Owns a descriptor, which may be that of a failed `open`. It uses no stdio, because a thread that
// races may hold stdio's locks. Every failure leaves its cause in errno. Paths are UTF-8, and on
// Windows a descriptor is a handle.
class File {
 public:
  enum class Use : uint8_t { Read, Replace, CreateNew, AppendToExisting };

  explicit File(int descriptor = -1) : descriptor_(descriptor) {}
  File(const std::string& path, Use use);
  File(File&& other) noexcept : descriptor_(std::exchange(other.descriptor_, -1)) {}
  File& operator=(File&& other) noexcept {
    std::swap(descriptor_, other.descriptor_);
    return *this;
  }
  ~File();

  explicit operator bool() const { return descriptor_ >= 0; }
  int descriptor() const { return descriptor_; }
  // Gives up the descriptor without closing it.
  void abandon() { descriptor_ = -1; }

  uint64_t size() const;
  // Stops at the end or at a failure. Without a failure, errno is 0 afterwards.
  std::string readUpTo(size_t limit) const;
  bool rewind() const;

  // The functions that write return false on a failure. They raise no signal, which would end the
  // program for hostfence's own output.
  bool resize(uint64_t bytes) const;
  bool writeAll(std::string_view bytes) const { return writeAll(descriptor_, bytes); }
  static bool writeAll(int descriptor, std::string_view bytes);
  bool appendStartOf(const File& source, uint64_t bytes) const;

  // The file's first bytes as memory that processes share, for good. Null on a failure.
  static void* mapShared(const std::string& path, size_t bytes);
  // Replaces `to` in one step.
  static bool rename(const std::string& from, const std::string& to);

 private:
  int descriptor_;
};

}  // namespace hostfence
