#include "core/linux/faults.h"

#include <ucontext.h>

#include <atomic>
#include <cerrno>
#include <csignal>

// Null unless the program has ThreadSanitizer.
// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming)
extern "C" {
[[gnu::weak]] void* __tsan_get_current_fiber();
[[gnu::weak]] void* __tsan_create_fiber(unsigned flags);
[[gnu::weak]] void __tsan_switch_to_fiber(void* fiber, unsigned flags);
[[gnu::weak]] void __tsan_destroy_fiber(void* fiber);
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

namespace hostfence {
namespace {

// A foreign fault can interrupt anything, malloc included, so the handler must tell ours from
// theirs without a lock. Routes are therefore reused but never unlinked or freed.
struct Route {
  std::atomic<uintptr_t> begin{0};  // 0 while the route is unused.
  std::atomic<uintptr_t> end{0};
  std::atomic<Mapping*> mapping{nullptr};
  Route* next = nullptr;
};

constinit std::atomic<Route*> routes{nullptr};
constinit std::mutex changeMutex;
constinit bool installed = false;
constinit struct sigaction originalAction{};    // What the program had before our first install.
constinit struct sigaction displacingAction{};  // What it last put in our place.
constinit std::atomic<bool> wasDisplaced{false};
constinit thread_local bool insideDisplacingHandler = false;

Mapping* mappingAt(uintptr_t address) {
  for (const Route* route = routes; route; route = route->next) {
    const uintptr_t begin = route->begin;
    if (begin != 0 && begin <= address && address < route->end && route->begin == begin) {
      return route->mapping;
    }
  }
  return nullptr;
}

struct Cause {
  std::optional<Mode> mode;
  bool instructionFetch = false;
};

Cause causeOf([[maybe_unused]] const void* context) {
#ifdef __x86_64__
  const auto code = static_cast<const ucontext_t*>(context)->uc_mcontext.gregs[REG_ERR];
  return {(code & 2) != 0 ? Mode::Write : Mode::Read, (code & 16) != 0};
#else
  return {};
#endif
}

void invoke(const struct sigaction& action, int signal, siginfo_t* info, void* context) {
  if (action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN) {
    const bool wasSent = info->si_code <= 0;
    if (wasSent && action.sa_handler == SIG_IGN) return;
    // A real fault repeats on return, and so dumps core at the right instruction.
    std::signal(signal, SIG_DFL);
    if (wasSent) std::raise(signal);
  } else if ((action.sa_flags & SA_SIGINFO) != 0) {
    action.sa_sigaction(signal, info, context);
  } else {
    action.sa_handler(signal);
  }
}

void forward(int signal, siginfo_t* info, void* context) {
  // The handler that displaced ours may chain back to it, which must not loop.
  if (!wasDisplaced || insideDisplacingHandler) {
    invoke(originalAction, signal, info, context);
    return;
  }
  insideDisplacingHandler = true;
  invoke(displacingAction, signal, info, context);
  insideDisplacingHandler = false;
}

// A fault of ours is synchronous, and comes from a load or store of tensor data. The thread is
// therefore not inside the allocator or the checker, and the listener may lock and allocate.
//
// ThreadSanitizer cannot know that, and would report each allocation. On a fiber of its own the
// listener counts as ordinary code, and is still checked for data races.
void notify(Mapping& mapping, uint64_t offset, std::optional<Mode> mode) {
  if (!__tsan_create_fiber) return mapping.notifyFault(offset, mode);
  void* interrupted = __tsan_get_current_fiber();
  void* fiber = __tsan_create_fiber(0);
  __tsan_switch_to_fiber(fiber, 0);
  mapping.notifyFault(offset, mode);
  __tsan_switch_to_fiber(interrupted, 0);
  __tsan_destroy_fiber(fiber);
}

void onSignal(int signal, siginfo_t* info, void* context) {
  const int savedErrno = errno;
  const auto address = reinterpret_cast<uintptr_t>(info->si_addr);
  const Cause cause = causeOf(context);
  const bool mayBeOurs = info->si_code == SEGV_ACCERR && !cause.instructionFetch;
  if (Mapping* mapping = mayBeOurs ? mappingAt(address) : nullptr) {
    notify(*mapping, address - reinterpret_cast<uintptr_t>(mapping->host()), cause.mode);
  } else {
    forward(signal, info, context);
  }
  errno = savedErrno;
}

}  // namespace

void routeFaults(Mapping& mapping) {
  const std::lock_guard lock(changeMutex);
  Route* route = routes;
  while (route && route->begin != 0) route = route->next;
  if (!route) {
    route = new Route;
    route->next = routes;
    routes = route;
  }
  const auto begin = reinterpret_cast<uintptr_t>(mapping.host());
  route->mapping = &mapping;
  route->end = begin + mapping.pages().end;
  route->begin = begin;
}

void unrouteFaults(const Mapping& mapping) {
  const std::lock_guard lock(changeMutex);
  for (Route* route = routes; route; route = route->next) {
    if (route->mapping == &mapping) route->begin = 0;
  }
}

void ensureFaultHandler() {
  const std::lock_guard lock(changeMutex);
  struct sigaction current{};
  sigaction(SIGSEGV, nullptr, &current);
  if (current.sa_sigaction == onSignal) return;
  (installed ? displacingAction : originalAction) = current;
  wasDisplaced = installed;
  installed = true;

  struct sigaction ours{};
  ours.sa_sigaction = onSignal;
  // An alternate stack is small, so use one only if the program's handler depends on it.
  ours.sa_flags = SA_SIGINFO | SA_NODEFER | (current.sa_flags & SA_ONSTACK);
  sigemptyset(&ours.sa_mask);
  sigaction(SIGSEGV, &ours, nullptr);
}

}  // namespace hostfence
