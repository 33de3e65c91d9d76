#pragma once

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace hostfence {

// Owns a descriptor, which may be that of a failed `open`. No stdio: a thread that races may hold
// its locks.
class File {
 public:
  explicit File(int descriptor = -1) : descriptor_(descriptor) {}
  File(File&& other) noexcept : descriptor_(std::exchange(other.descriptor_, -1)) {}
  File& operator=(File&& other) noexcept {
    std::swap(descriptor_, other.descriptor_);
    return *this;
  }
  ~File() {
    if (descriptor_ >= 0) close(descriptor_);
  }

  explicit operator bool() const { return descriptor_ >= 0; }
  int descriptor() const { return descriptor_; }

  uint64_t size() const {
    struct stat status{};
    return fstat(descriptor_, &status) == 0 ? static_cast<uint64_t>(status.st_size) : 0;
  }

  // Stops at the end, or at a failure, which it leaves in errno. Otherwise errno is 0.
  std::string readUpTo(size_t limit) const {
    std::string bytes;
    for (size_t used = 0; used < limit;) {
      bytes.resize(std::min(limit, used + 65536));
      errno = 0;
      const ssize_t count = read(descriptor_, &bytes[used], bytes.size() - used);
      used += static_cast<size_t>(std::max<ssize_t>(count, 0));
      bytes.resize(used);
      if (count <= 0 && errno != EINTR) break;
    }
    return bytes;
  }

  // Empty unless the file has them all.
  template <typename Element>
  std::vector<Element> readArray(uint64_t offset, uint64_t count) const {
    if (count > size() / sizeof(Element)) return {};
    std::vector<Element> elements(count);
    const size_t bytes = count * sizeof(Element);
    const ssize_t got = pread(descriptor_, elements.data(), bytes, static_cast<off_t>(offset));
    if (got != static_cast<ssize_t>(bytes)) elements.clear();
    return elements;
  }

  // These return false on a failure, which they leave in errno. Unlike the plain calls they never
  // raise SIGPIPE or SIGXFSZ, which would end the program for hostfence's own output.
  bool resize(uint64_t bytes) const;
  bool writeAll(std::string_view bytes) const { return writeAll(descriptor_, bytes); }
  static bool writeAll(int descriptor, std::string_view bytes);

  // Gives up the descriptor without closing it.
  void abandon() { descriptor_ = -1; }

 private:
  int descriptor_;
};

}  // namespace hostfence
