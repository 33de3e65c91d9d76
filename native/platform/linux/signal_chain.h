#pragma once

#include <csignal>

// Keeps hostfence's handlers for SIGSEGV and SIGTRAP in front of the program's own, and gives those
// the signals that are not hostfence's just as the kernel would have.
namespace hostfence {

// Returns whether the signal was hostfence's. It runs with all asynchronous signals blocked.
using SignalTaker = bool (*)(siginfo_t* info, ucontext_t& context);

// Installs `taker` for SIGSEGV or SIGTRAP, or puts it back in front if the program has since set a
// handler that hostfence did not hear of.
void ensureTaker(int signal, SignalTaker taker);

// The rest of this file serves the preloaded library, which stands in front of `sigaction`.
using Sigaction = int (*)(int, const struct sigaction*, struct sigaction*);
// After this call hostfence installs its own handlers through `real`.
void useRealSigaction(Sigaction real);
// Acts as `sigaction` does, but behind hostfence's handler where there is one.
int setProgramsAction(int signal, const struct sigaction* action, struct sigaction* old);

}  // namespace hostfence
