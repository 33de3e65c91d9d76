#pragma once

#include <dlfcn.h>

#include <atomic>

namespace hostfence::preload {

// The definition of a C library function that comes after ours. It is found at its first call,
// which may be before any constructor has run.
template <typename Function>
class Next {
 public:
  constexpr explicit Next(const char* name) noexcept : name_(name) {}

  Function* get() {
    if (Function* known = function_.load(std::memory_order_acquire)) return known;
    return function_ = reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name_));
  }

 private:
  const char* name_;
  std::atomic<Function*> function_{nullptr};
};

}  // namespace hostfence::preload

// Declares `function` as the exported `symbol`. A name of its own keeps it clear of the C library's
// declarations, which differ between releases and with _FORTIFY_SOURCE.
#define HOSTFENCE_EXPORT_AS(symbol) asm(#symbol) __attribute__((visibility("default")))
