#include "platform/fork.h"
#include "platform/windows/system.h"

namespace hostfence {

void SlimLock::lock() { AcquireSRWLockExclusive(reinterpret_cast<PSRWLOCK>(&state_)); }
void SlimLock::unlock() { ReleaseSRWLockExclusive(reinterpret_cast<PSRWLOCK>(&state_)); }
void SlimLock::lock_shared() { AcquireSRWLockShared(reinterpret_cast<PSRWLOCK>(&state_)); }
void SlimLock::unlock_shared() { ReleaseSRWLockShared(reinterpret_cast<PSRWLOCK>(&state_)); }

// Windows has no fork, so there is nothing to hold back or to watch for.
void ForkHold::begin() noexcept {}
void ForkHold::end() noexcept {}
ForkWatch::ForkWatch(Steps /*steps*/) {}  // NOLINT(performance-unnecessary-value-param)
ForkWatch::~ForkWatch() {}
uint64_t forkDepth() noexcept { return 0; }

}  // namespace hostfence
