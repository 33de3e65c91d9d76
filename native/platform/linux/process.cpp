#include "platform/process.h"

#include <dlfcn.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <string>

#include "platform/file.h"

namespace hostfence {
namespace {

constinit ExitSteps exitSteps{};

[[gnu::destructor]] void takeExitSteps() {
  if (!exitSteps.whileExiting) return;
  exitSteps.whileExiting();
  // A handler that is registered this late runs after every other destructor.
  if (on_exit([](int code, void*) { exitSteps.lastOfAll(code); }, nullptr) != 0)
    exitSteps.lastOfAll(0);
}

struct WatchedSignal {
  std::atomic<void (*)(int)> handler{nullptr};
  std::atomic<int> sentByProcesses{0};
};

constinit std::array<WatchedSignal, NSIG> watchedSignals{};

void noteSender(int signal, siginfo_t* info, void* /*context*/) {
  WatchedSignal& watched = watchedSignals[static_cast<size_t>(signal)];
  if (info->si_code != SI_KERNEL) ++watched.sentByProcesses;
  watched.handler.load()(signal);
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

void prependToPathList(const char* variable, const std::string& folder) {
  const char* others = std::getenv(variable);
  // An empty entry would stand for the current folder.
  setenv(variable, (others && *others ? folder + ":" + others : folder).c_str(), 1);
}

void tell(std::string_view message) noexcept {
  constexpr std::string_view kPrefix = "hostfence: ";
  const int savedErrno = errno;
  try {
    File::writeAll(STDERR_FILENO, std::string(kPrefix).append(message).append("\n"));
  } catch (const std::bad_alloc&) {
    for (const std::string_view part : {kPrefix, message, std::string_view("\n")})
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

void flushOutput() noexcept {
  std::signal(SIGPIPE, SIG_IGN);
  std::fflush(nullptr);
}

void watchSenders(uint64_t signal) {
  struct sigaction action{};
  sigaction(static_cast<int>(signal), nullptr, &action);
  if ((action.sa_flags & SA_SIGINFO) != 0) return;
  watchedSignals.at(signal).handler = action.sa_handler;
  action.sa_sigaction = noteSender;
  action.sa_flags |= SA_SIGINFO;
  sigaction(static_cast<int>(signal), &action, nullptr);
}

bool wasSentByProcess(uint64_t signal) {
  std::atomic<int>& sent = watchedSignals.at(signal).sentByProcesses;
  if (sent == 0) return false;
  --sent;
  return true;
}

}  // namespace hostfence
