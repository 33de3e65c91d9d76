#include "platform/file.h"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>

#include "platform/linux/signal_mask.h"

namespace hostfence {
namespace {

// Runs `operation`, which returns whether it succeeded, and drops the signal that its failure
// raised. The thread cannot be cancelled in it either, because the program has made no call that
// allows that.
template <typename Operation>
bool withoutSignals(Operation operation) {
  int cancelling = 0;
  pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancelling);
  const SignalMask blocked(SIG_BLOCK, setOfSignals({SIGPIPE, SIGXFSZ}));
  const bool succeeded = operation();
  const int failure = errno;
  if (!succeeded && (failure == EPIPE || failure == EFBIG)) {
    const sigset_t raised = setOfSignals({failure == EPIPE ? SIGPIPE : SIGXFSZ});
    const timespec atOnce{};
    sigtimedwait(&raised, nullptr, &atOnce);
  }
  pthread_setcancelstate(cancelling, nullptr);
  errno = failure;
  return succeeded;
}

}  // namespace

File::File(const std::string& path, Use use) {
  constexpr std::array kFlags{O_RDONLY, O_WRONLY | O_CREAT | O_TRUNC, O_WRONLY | O_CREAT | O_EXCL,
                              O_WRONLY | O_APPEND};
  descriptor_ = open(path.c_str(), O_CLOEXEC | kFlags.at(static_cast<size_t>(use)), 0666);
}

File::~File() {
  if (descriptor_ >= 0) close(descriptor_);
}

uint64_t File::size() const {
  struct stat status{};
  return fstat(descriptor_, &status) == 0 ? static_cast<uint64_t>(status.st_size) : 0;
}

std::string File::readUpTo(size_t limit) const {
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

bool File::rewind() const { return lseek(descriptor_, 0, SEEK_SET) == 0; }

bool File::appendStartOf(const File& source, uint64_t bytes) const {
  return withoutSignals([&] {
    for (off_t copied = 0; static_cast<uint64_t>(copied) < bytes;) {
      const uint64_t rest = bytes - static_cast<uint64_t>(copied);
      if (sendfile(descriptor_, source.descriptor_, &copied, rest) <= 0) return false;
    }
    return true;
  });
}

void* File::mapShared(const std::string& path, size_t bytes) {
  const File file(open(path.c_str(), O_RDWR | O_CLOEXEC));
  if (!file || file.size() < bytes) return nullptr;
  void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file.descriptor_, 0);
  return memory == MAP_FAILED ? nullptr : memory;
}

bool File::rename(const std::string& from, const std::string& to) {
  return std::rename(from.c_str(), to.c_str()) == 0;
}

bool File::resize(uint64_t bytes) const {
  return withoutSignals([&] { return ftruncate(descriptor_, static_cast<off_t>(bytes)) == 0; });
}

bool File::writeAll(int descriptor, std::string_view bytes) {
  return withoutSignals([&] {
    while (!bytes.empty()) {
      const ssize_t count = write(descriptor, bytes.data(), bytes.size());
      if (count >= 0) {
        bytes.remove_prefix(static_cast<size_t>(count));
      } else if (errno == EAGAIN) {
        // The program may have made its standard error non-blocking.
        pollfd writable{descriptor, POLLOUT, 0};
        poll(&writable, 1, -1);
      } else if (errno != EINTR) {
        return false;
      }
    }
    return true;
  });
}

}  // namespace hostfence
