#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "platform/linux/symbols.h"

// The frames of CPython 3.11 to 3.15, in the form `FUNCTION at FILE:LINE`, innermost first. They
// are read without the interpreter's lock, which a trap handler could wait for in vain. So they are
// only read from a thread that cannot be running Python code.
namespace hostfence::python {

struct Thread {
  uintptr_t handle;  // This is its `pthread_t`.
  const void* state;
};

// The list is empty in a thread or a program that runs no Python.
std::vector<std::string> framesOfThisThread();
// Another thread may be ending meanwhile, so this is only for a finding that has been counted.
std::vector<Thread> threads();
std::vector<std::string> framesOf(const Thread& thread);

bool isInterpreter(const CodeFile& file);
// Whether a native library only carries out what a Python line has asked for.
bool isPlumbing(std::string_view path);
bool isOpenMp(std::string_view path);

}  // namespace hostfence::python
