// What src/platform/linux needs, and Node lacks.
#include <fcntl.h>

#include <array>
#include <atomic>
#include <csignal>

#include "addon/glue.h"

namespace hostfence::addon {
namespace {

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

// The terminal sends a key such as Ctrl-C to a whole group of processes, and a harness sends its
// signal to one. After `watchSenders`, which wraps the signal's handler, `wasSentByProcess` tells
// them apart, once for each time that the signal arrives.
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

}  // namespace

void exportSystem(Napi::Object exports) {
  // This is only advice to the system, so it cannot fail.
  define(exports, "dropCache", [](const Info& info) {
    posix_fadvise(static_cast<int>(toCount(info[0])), static_cast<off_t>(toCount(info[1])),
                  static_cast<off_t>(toCount(info[2])), POSIX_FADV_DONTNEED);
  });
  define(exports, "watchSenders", [](const Info& info) { watchSenders(toCount(info[0])); });
  define(exports, "wasSentByProcess",
         [](const Info& info) { return wasSentByProcess(toCount(info[0])); });
}

}  // namespace hostfence::addon
