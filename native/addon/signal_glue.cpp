// Node does not say who sent a signal, and `hostfence run` must know: the terminal sends a key such
// as Ctrl-C to the program as well, and a harness sends its signal to `run` alone.

#include <array>
#include <atomic>
#include <csignal>

#include "addon/glue.h"

namespace hostfence::addon {
namespace {

struct Watched {
  std::atomic<void (*)(int)> nodesHandler{nullptr};
  std::atomic<int> sentByProcesses{0};
};

constinit std::array<Watched, NSIG> watchedSignals{};

void noteSender(int signal, siginfo_t* info, void* /*context*/) {
  Watched& watched = watchedSignals[static_cast<size_t>(signal)];
  if (info->si_code != SI_KERNEL) ++watched.sentByProcesses;
  watched.nodesHandler.load()(signal);
}

}  // namespace

void exportSignals(Napi::Object exports) {
  // Node must have a listener for the signal. Removing the last one ends this too.
  define(exports, "watchSenders", [](const Napi::CallbackInfo& info) {
    const uint64_t signal = toCount(info[0]);
    struct sigaction action{};
    sigaction(static_cast<int>(signal), nullptr, &action);
    if ((action.sa_flags & SA_SIGINFO) != 0) return;
    watchedSignals.at(signal).nodesHandler = action.sa_handler;
    action.sa_sigaction = noteSender;
    action.sa_flags |= SA_SIGINFO;
    sigaction(static_cast<int>(signal), &action, nullptr);
  });
  // Call once each time that the listener is called.
  define(exports, "wasSentByProcess", [](const Napi::CallbackInfo& info) {
    std::atomic<int>& sent = watchedSignals.at(toCount(info[0])).sentByProcesses;
    if (sent == 0) return false;
    --sent;
    return true;
  });
}

}  // namespace hostfence::addon
