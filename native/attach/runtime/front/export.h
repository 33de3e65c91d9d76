#pragma once

#include <atomic>
#include <cstdint>

// A front is a small library with a vendor's names and nothing behind them. Each of its functions
// asks the preloaded library what to run, and passes its arguments on. This header is all that the
// two share.
namespace hostfence::runtime {

enum class Library : uint8_t { CudaRuntime, CudaDriver, Blas, Nvml, Hip };

struct Front {
  Library library;
  int major;  // The release that the front poses as, where the library's name has one.
  // The name of the program's own library, if the front stands before that. A virtual front has
  // none.
  const char* realName;
};

struct Binding;

struct Export {
  const char* name;
  const Front* front;
  std::atomic<const Binding*> binding{nullptr};
};

// The vendors pass no floating-point value, so every argument is in a register or a stack slot that
// an integer would have. Passing on more words than the caller gave does no harm.
using Word = uintptr_t;
#define HOSTFENCE_SIXTEEN(type)                                                                   \
  type a, type b, type c, type d, type e, type f, type g, type h, type i, type j, type k, type l, \
      type m, type n, type o, type p
using Function = Word (*)(HOSTFENCE_SIXTEEN(Word));

// The result must be called next, on this thread.
extern "C" [[gnu::visibility("default")]] Function hostfence_runtime_enter(Export* called);

}  // namespace hostfence::runtime
