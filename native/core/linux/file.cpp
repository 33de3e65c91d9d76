#include "core/linux/file.h"

#include <poll.h>
#include <pthread.h>

#include "core/linux/signal_mask.h"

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
