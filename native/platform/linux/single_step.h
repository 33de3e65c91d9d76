#pragma once

#include <ucontext.h>

#include <cstdint>

// Lets one instruction through a protected page, and protects the page again right after it. That
// uses the trap flag of x86-64, which raises SIGTRAP after each instruction.
namespace hostfence {

// Protects the page at that address as it should be.
using PageCloser = void (*)(uintptr_t address);

// Call once, before any page is protected, and not in a signal handler. It finds out whether
// stepping works: it does not under an emulator such as Valgrind, and a debugger would take the
// traps for itself.
void prepareStepping(PageCloser close);
bool canStep();

// For the handler of a fault at `address`, which must then open that page. If too many threads are
// stepping, this does nothing, and the page stays open.
void beginStep(ucontext_t& context, uintptr_t address);
// Ends this thread's step, if the context is in one, and returns whether it was.
bool endStep(ucontext_t& context);

}  // namespace hostfence
