#pragma once

namespace hostfence {

// Runs `function(argument)` on a stack of 1 MiB, on the calling thread. A signal handler may have
// only 8 KiB, as in any Rust program, and naming a frame can take far more. Unlike a new thread,
// the first such stack cannot be refused. Unwinding and exceptions pass through it.
//
// Only x86-64 switches stacks. Elsewhere the function runs where it is called.
void runOnLargeStack(void (*function)(void*), void* argument);

template <typename Body>
void onLargeStack(Body body) {
  runOnLargeStack([](void* own) { (*static_cast<Body*>(own))(); }, &body);
}

}  // namespace hostfence
