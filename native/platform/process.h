#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace hostfence {

uint64_t processId() noexcept;
// The executable's name, without its folder.
const char* programName() noexcept;
// The first argument of the command line that has this ending, or nothing.
std::string argumentEndingIn(std::string_view ending);
// Puts a folder first in an environment variable that lists folders.
void prependToPathList(const char* variable, const std::string& folder);

// Prints a message of hostfence's on standard error, in one write and without a lock.
void tell(std::string_view message) noexcept;
bool isStandardErrorATerminal() noexcept;

struct ExitSteps {
  void (*whileExiting)();
  // Runs after every destructor, with the program's own exit code.
  void (*lastOfAll)(int code);
};
// Only the latest call counts. The library that calls this is never unloaded afterwards.
void runAtExit(ExitSteps steps);
// Writes what the C library has buffered. A closed pipe does not end the process.
void flushOutput() noexcept;

// The terminal sends a key such as Ctrl-C to a whole group of processes, and a harness sends its
// signal to one. After `watchSenders`, which wraps the signal's handler, `wasSentByProcess` tells
// them apart, once for each time that the signal arrives.
void watchSenders(uint64_t signal);
bool wasSentByProcess(uint64_t signal);

}  // namespace hostfence
