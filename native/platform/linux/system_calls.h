#pragma once

#include <cstddef>

// The kernel raises no signal for a system call's buffer on a protected page: the call just fails.
// So the preloaded library stands in front of the common calls, and gives them the same bytes at
// the addresses that are never protected.
namespace hostfence {

// How the preloaded library reaches the guarded memory of one copy of hostfence, which may be
// itself or the Node addon. Two versions of hostfence may meet here, so the fields never change.
struct GuardedMemory {
  // The unprotected address of all these bytes, or null if they are not in guarded memory.
  void* (*unprotected)(const void* address, size_t size);
  // Checks what the function `call` has done with them.
  void (*check)(const char* call, const void* address, size_t size, bool isWrite);
};

// Tells the preloaded library, if there is one, of this copy's guarded memory. May be called again.
void offerToSystemCalls();

}  // namespace hostfence
