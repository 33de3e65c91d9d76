// The C library's calls that hand a buffer to the kernel. platform/linux/system_calls.h says why
// the preloaded library stands in front of them. These are cancellation points, so nothing here may
// stop an unwinding.

#include <sys/socket.h>
#include <sys/uio.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <cstdio>
#include <span>

#include "platform/linux/preload/next.h"
#include "platform/linux/system_calls.h"

namespace hostfence::preload {
namespace {

// The preloaded library's own, and that of a Node addon or two. They fill from the front.
constinit std::array<std::atomic<const GuardedMemory*>, 8> offers{};

enum class Direction : uint8_t { Into, OutOf };

// One buffer of a call, as the program gave it and as the kernel is to get it.
class Loan {
 public:
  Loan(const void* address, size_t size) : given_(address), lent_(const_cast<void*>(address)) {
    for (const auto& entry : offers) {
      const GuardedMemory* offer = entry.load(std::memory_order_acquire);
      if (!offer) return;
      if (void* unprotected = offer->unprotected(address, size)) {
        owner_ = offer;
        lent_ = unprotected;
        return;
      }
    }
  }

  void* address() const { return lent_; }
  bool isGuarded() const { return owner_ != nullptr; }

  // Only the bytes that the call has really moved count: a short read into a large buffer is
  // common.
  void check(const char* call, size_t moved, Direction direction) const {
    if (!owner_ || moved == 0) return;
    const int savedErrno = errno;
    owner_->check(call, given_, moved, direction == Direction::Into);
    errno = savedErrno;
  }

 private:
  const void* given_;
  void* lent_;
  const GuardedMemory* owner_ = nullptr;
};

size_t movedBy(ssize_t result, size_t most) {
  return std::min(most, static_cast<size_t>(std::max<ssize_t>(result, 0)));
}

template <typename Call>
ssize_t transfer(const char* name, Direction direction, const void* buffer, size_t size,
                 Call call) {
  const Loan loan(buffer, size);
  const ssize_t result = call(loan.address());
  loan.check(name, movedBy(result, size), direction);
  return result;
}

// Out of line, so that other calls do not need its array on their stacks.
template <typename Call>
[[gnu::noinline]] ssize_t transferLent(const char* name, Direction direction,
                                       std::span<const iovec> pieces, Call call) {
  auto* lent = static_cast<iovec*>(__builtin_alloca(pieces.size_bytes() + sizeof(iovec)));
  *lent = {};  // The compiler cannot tell that there is a piece, and warns.
  std::transform(pieces.begin(), pieces.end(), lent, [](iovec piece) {
    return iovec{Loan(piece.iov_base, piece.iov_len).address(), piece.iov_len};
  });
  const ssize_t result = call(lent);
  size_t left = movedBy(result, SIZE_MAX);
  for (const iovec piece : pieces) {
    const size_t moved = std::min(left, piece.iov_len);
    Loan(piece.iov_base, piece.iov_len).check(name, moved, direction);
    left -= moved;
  }
  return result;
}

template <typename Count, typename Call>
ssize_t transferPieces(const char* name, Direction direction, const iovec* first, Count count,
                       Call call) {
  // The kernel refuses a bad list, and nothing here may read one.
  const bool isValid = first && static_cast<size_t>(count) <= IOV_MAX;
  const std::span pieces(first, isValid && offers[0] ? static_cast<size_t>(count) : 0);
  const auto isGuarded = [](iovec piece) {
    return Loan(piece.iov_base, piece.iov_len).isGuarded();
  };
  if (std::none_of(pieces.begin(), pieces.end(), isGuarded)) return call(first);
  return transferLent(name, direction, pieces, call);
}

// A stream hands a large buffer straight to the kernel.
template <typename Call>
size_t transferItems(const char* name, Direction direction, const void* buffer, size_t size,
                     size_t count, Call call) {
  size_t bytes = 0;
  const Loan loan(buffer, __builtin_mul_overflow(size, count, &bytes) ? SIZE_MAX : bytes);
  const size_t items = call(loan.address());
  loan.check(name, items * size, direction);
  return items;
}

}  // namespace

// Each defines the exported `symbol`, which reports call `name`. `parameters` and `arguments` are
// parenthesized lists, and `arguments` has `lent` in the place of the buffer.
// NOLINTBEGIN(bugprone-macro-parentheses, readability-identifier-naming)
#define HOSTFENCE_STAND_BEFORE(Result, symbol, parameters, arguments, how, ...) \
  Result before##symbol parameters HOSTFENCE_EXPORT_AS(symbol);                 \
  Result before##symbol parameters {                                            \
    static constinit Next<Result parameters> next(#symbol);                     \
    return how(__VA_ARGS__, [&](auto* lent) { return next.get() arguments; });  \
  }
#define HOSTFENCE_BYTES(symbol, name, direction, parameters, arguments)          \
  HOSTFENCE_STAND_BEFORE(ssize_t, symbol, parameters, arguments, transfer, name, \
                         Direction::direction, buffer, size)
#define HOSTFENCE_PIECES(symbol, name, direction, parameters, arguments)               \
  HOSTFENCE_STAND_BEFORE(ssize_t, symbol, parameters, arguments, transferPieces, name, \
                         Direction::direction, pieces, count)
#define HOSTFENCE_ITEMS(symbol, name, direction, parameters, arguments)              \
  HOSTFENCE_STAND_BEFORE(size_t, symbol, parameters, arguments, transferItems, name, \
                         Direction::direction, buffer, size, count)

// clang-format off
HOSTFENCE_BYTES(read, "read", Into, (int file, void* buffer, size_t size), (file, lent, size))
HOSTFENCE_BYTES(pread, "pread", Into, (int file, void* buffer, size_t size, off_t at), (file, lent, size, at))
HOSTFENCE_BYTES(pread64, "pread", Into, (int file, void* buffer, size_t size, off64_t at), (file, lent, size, at))
HOSTFENCE_BYTES(recv, "recv", Into, (int file, void* buffer, size_t size, int flags), (file, lent, size, flags))
HOSTFENCE_BYTES(recvfrom, "recvfrom", Into, (int file, void* buffer, size_t size, int flags, sockaddr* from, socklen_t* length), (file, lent, size, flags, from, length))
HOSTFENCE_PIECES(readv, "readv", Into, (int file, const iovec* pieces, int count), (file, lent, count))
HOSTFENCE_PIECES(preadv, "preadv", Into, (int file, const iovec* pieces, int count, off_t at), (file, lent, count, at))
HOSTFENCE_PIECES(preadv64, "preadv", Into, (int file, const iovec* pieces, int count, off64_t at), (file, lent, count, at))
HOSTFENCE_PIECES(preadv64v2, "preadv2", Into, (int file, const iovec* pieces, int count, off64_t at, int flags), (file, lent, count, at, flags))
HOSTFENCE_PIECES(preadv2, "preadv2", Into, (int file, const iovec* pieces, int count, off_t at, int flags), (file, lent, count, at, flags))
HOSTFENCE_ITEMS(fread, "fread", Into, (void* buffer, size_t size, size_t count, FILE* stream), (lent, size, count, stream))
HOSTFENCE_ITEMS(fread_unlocked, "fread", Into, (void* buffer, size_t size, size_t count, FILE* stream), (lent, size, count, stream))

// With _FORTIFY_SOURCE a program calls these instead, and also passes the room that the buffer has.
HOSTFENCE_BYTES(__read_chk, "read", Into, (int file, void* buffer, size_t size, size_t room), (file, lent, size, room))
HOSTFENCE_BYTES(__pread_chk, "pread", Into, (int file, void* buffer, size_t size, off_t at, size_t room), (file, lent, size, at, room))
HOSTFENCE_BYTES(__pread64_chk, "pread", Into, (int file, void* buffer, size_t size, off64_t at, size_t room), (file, lent, size, at, room))
HOSTFENCE_BYTES(__recv_chk, "recv", Into, (int file, void* buffer, size_t size, size_t room, int flags), (file, lent, size, room, flags))
HOSTFENCE_ITEMS(__fread_chk, "fread", Into, (void* buffer, size_t room, size_t size, size_t count, FILE* stream), (lent, room, size, count, stream))

// The calls that write would fail on a page that has a pending download, even beside its bytes.
HOSTFENCE_BYTES(write, "write", OutOf, (int file, const void* buffer, size_t size), (file, lent, size))
HOSTFENCE_BYTES(pwrite, "pwrite", OutOf, (int file, const void* buffer, size_t size, off_t at), (file, lent, size, at))
HOSTFENCE_BYTES(pwrite64, "pwrite", OutOf, (int file, const void* buffer, size_t size, off64_t at), (file, lent, size, at))
HOSTFENCE_BYTES(send, "send", OutOf, (int file, const void* buffer, size_t size, int flags), (file, lent, size, flags))
HOSTFENCE_BYTES(sendto, "sendto", OutOf, (int file, const void* buffer, size_t size, int flags, const sockaddr* to, socklen_t length), (file, lent, size, flags, to, length))
HOSTFENCE_PIECES(writev, "writev", OutOf, (int file, const iovec* pieces, int count), (file, lent, count))
HOSTFENCE_ITEMS(fwrite, "fwrite", OutOf, (const void* buffer, size_t size, size_t count, FILE* stream), (lent, size, count, stream))
// clang-format on

extern "C" [[gnu::visibility("default")]] void hostfence_offer_guarded_memory(
    const GuardedMemory* offer) {
  for (auto& entry : offers) {
    const GuardedMemory* known = nullptr;
    if (entry.compare_exchange_strong(known, offer) || known == offer) return;
  }
}
// NOLINTEND(bugprone-macro-parentheses, readability-identifier-naming)

}  // namespace hostfence::preload
