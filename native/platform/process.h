#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace hostfence {

uint64_t processId() noexcept;
// The executable's name, without its folder.
const char* programName() noexcept;
// The first argument of the command line that has this ending, or nothing.
std::string argumentEndingIn(std::string_view ending);
std::optional<std::string> environmentVariable(const char* name);
// Puts a folder first in an environment variable that lists folders.
void prependToPathList(const char* variable, const std::string& folder);

// Prints a line on standard error, in one write and without a lock.
void printLine(std::string_view prefix, std::string_view message) noexcept;
inline void tell(std::string_view message) noexcept { printLine("hostfence: ", message); }
// Users search a log for findings, and for the lines that say whether a server is protected. The
// program may be partway through a line, as llama.cpp writes a timestamp apart from its text, so
// these start a new one.
inline void tellOnNewLine(std::string_view message) noexcept {
  printLine("\nhostfence: ", message);
}
bool isStandardErrorATerminal() noexcept;

struct ExitSteps {
  void (*whileExiting)();
  // Runs after every destructor, and gives the exit code in place of the program's own. It may be
  // called more than once, and takes no lock.
  int (*lastOfAll)(int code);
};
// Only the latest call counts. The library that calls this is never unloaded afterwards.
void runAtExit(ExitSteps steps);
// Runs `step` at exit, while other threads still run, and before the libraries that are loaded by
// now tear themselves down. Call it once.
void runBeforeLibrariesEnd(void (*step)());
// Writes what the C library has buffered. A closed pipe does not end the process.
void flushOutput() noexcept;
// Neither of these runs a destructor or an exit step. The second leaves a dump for a debugger.
[[noreturn]] void exitAtOnce(int code) noexcept;
[[noreturn]] void abortAtOnce() noexcept;

}  // namespace hostfence
