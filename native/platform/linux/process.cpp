#include "platform/process.h"

#include <dlfcn.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <string>

#include "platform/file.h"

namespace hostfence {
namespace {

constinit ExitSteps exitSteps{};

void takeLastStep(int code, void* /*unused*/) {
  const int decided = exitSteps.lastOfAll(code);
  if (decided == code) return;
  flushOutput();
  exitAtOnce(decided);
}

[[gnu::destructor]] void takeExitSteps() {
  if (!exitSteps.whileExiting) return;
  exitSteps.whileExiting();
  // A handler that is registered this late runs after every other destructor.
  if (on_exit(takeLastStep, nullptr) != 0) takeLastStep(0, nullptr);
}

}  // namespace

uint64_t processId() noexcept { return static_cast<uint64_t>(getpid()); }
const char* programName() noexcept { return program_invocation_short_name; }
bool isStandardErrorATerminal() noexcept { return isatty(STDERR_FILENO) != 0; }

std::string argumentEndingIn(std::string_view ending) {
  const File file("/proc/self/cmdline", File::Use::Read);
  const std::string all = file ? file.readUpTo(size_t{1} << 14) : "";
  const size_t found = all.find(std::string(ending) + '\0');
  if (found == std::string::npos) return {};
  return all.data() + (all.rfind('\0', found) + 1);
}

std::optional<std::string> environmentVariable(const char* name) {
  const char* value = std::getenv(name);
  return value ? std::optional<std::string>(value) : std::nullopt;
}

void prependToPathList(const char* variable, const std::string& folder) {
  const char* others = std::getenv(variable);
  // An empty entry would stand for the current folder.
  setenv(variable, (others && *others ? folder + ":" + others : folder).c_str(), 1);
}

void printLine(std::string_view prefix, std::string_view message) noexcept {
  const int savedErrno = errno;
  try {
    File::writeAll(STDERR_FILENO, std::string(prefix).append(message).append("\n"));
  } catch (const std::bad_alloc&) {
    for (const std::string_view part : {prefix, message, std::string_view("\n")})
      File::writeAll(STDERR_FILENO, part);
  }
  errno = savedErrno;
}

void runAtExit(ExitSteps steps) {
  // The signal handlers and the exit handler must outlive a dlclose of the library that has them.
  Dl_info self{};
  if (dladdr(&exitSteps, &self) != 0)
    dlopen(self.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
  exitSteps = steps;
}

// Handlers run in the reverse of the order in which they were registered.
void runBeforeLibrariesEnd(void (*step)()) { std::atexit(step); }

void exitAtOnce(int code) noexcept { std::_Exit(code); }
void abortAtOnce() noexcept { std::abort(); }

void flushOutput() noexcept {
  std::signal(SIGPIPE, SIG_IGN);
  std::fflush(nullptr);
}

}  // namespace hostfence
