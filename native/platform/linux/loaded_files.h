#pragma once

#include <link.h>

#include <exception>

namespace hostfence {

// Visits the executable and then each library, until `visit` returns true. What it throws is
// carried past the C library, which would have to load its unwinder first, and aborts if it cannot.
template <typename Visit>
void forEachLoadedFile(Visit visit) {
  struct Walk {
    Visit& visit;
    std::exception_ptr failure;
  } walk{visit, nullptr};
  dl_iterate_phdr(
      [](dl_phdr_info* file, size_t, void* state) noexcept {
        Walk& self = *static_cast<Walk*>(state);
        try {
          return self.visit(*file) ? 1 : 0;
        } catch (...) {
          self.failure = std::current_exception();
          return 1;
        }
      },
      &walk);
  if (walk.failure) std::rethrow_exception(walk.failure);
}

}  // namespace hostfence
