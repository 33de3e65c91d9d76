// The trap guard needs SIGSEGV and SIGTRAP to reach hostfence first, on every thread. The preloaded
// library sees to that by standing in front of the calls with which a program would prevent it. To
// the program, its handlers and its masks look as it set them.

#include <array>
#include <cerrno>
#include <csignal>

#include "core/options.h"
#include "platform/linux/preload/next.h"
#include "platform/linux/signal_chain.h"
#include "platform/linux/signal_mask.h"
#include "process/verdict.h"

namespace hostfence::preload {
namespace {

using Handler = void (*)(int);
using MaskFunction = int(int, const sigset_t*, sigset_t*);

constinit Next<int(int, const struct sigaction*, struct sigaction*)> nextSigaction("sigaction");
constinit Next<Handler(int, Handler)> nextSignal("signal");
constinit Next<Handler(int, Handler)> nextSysvSignal("__sysv_signal");
constinit Next<MaskFunction> nextSigprocmask("sigprocmask");
constinit Next<MaskFunction> nextPthreadSigmask("pthread_sigmask");

constexpr std::array kGuardSignals{SIGSEGV, SIGTRAP};
// One bit for each of those.
using Guarded = uint8_t;

// Whether the environment asks for checking with the trap guard. If not, no mask is changed.
constinit std::atomic<bool> mayTrap{false};
constinit std::atomic<bool> isPrepared{false};
// The program believes these signals to be blocked: on this thread, and while each of its handlers
// runs.
[[gnu::tls_model("initial-exec")]] constinit thread_local Guarded blockedOnThread = 0;
constinit std::array<std::atomic<Guarded>, NSIG> blockedInHandler{};

Guarded takeOutOf(sigset_t& set) {
  Guarded taken = 0;
  for (size_t i = 0; i < kGuardSignals.size(); ++i) {
    if (sigismember(&set, kGuardSignals[i]) == 1) taken |= 1 << i;
    sigdelset(&set, kGuardSignals[i]);
  }
  return taken;
}

void putInto(sigset_t& set, Guarded signals) {
  for (size_t i = 0; i < kGuardSignals.size(); ++i) {
    if ((signals >> i & 1) != 0) sigaddset(&set, kGuardSignals[i]);
  }
}

int changeMask(MaskFunction* real, int how, const sigset_t* set, sigset_t* old) {
  if (!mayTrap) return real(how, set, old);
  const Guarded before = blockedOnThread;
  sigset_t harmless = set ? *set : sigset_t{};
  const Guarded named = takeOutOf(harmless);
  const int result = real(how, set && how != SIG_UNBLOCK ? &harmless : set, old);
  if (result != 0) return result;
  if (set && how == SIG_SETMASK) blockedOnThread = named;
  if (set && how == SIG_BLOCK) blockedOnThread |= named;
  if (set && how == SIG_UNBLOCK) blockedOnThread &= ~named;
  if (old) putInto(*old, before);
  return 0;
}

int changeAction(int signal, const struct sigaction* action, struct sigaction* old) {
  // ThreadSanitizer installs its handlers before it can bear the calls that taking a lock makes.
  if (!isPrepared) return nextSigaction.get()(signal, action, old);
  if (!mayTrap || signal <= 0 || signal >= NSIG) return setProgramsAction(signal, action, old);
  struct sigaction harmless{};
  if (action) harmless = *action;
  const Guarded named = takeOutOf(harmless.sa_mask);
  if (setProgramsAction(signal, action ? &harmless : nullptr, old) != 0) return -1;
  std::atomic<Guarded>& blocked = blockedInHandler[static_cast<size_t>(signal)];
  if (old) putInto(old->sa_mask, blocked);
  if (action) blocked = named;
  return 0;
}

// The C library's `signal` functions do not go through the exported `sigaction`.
Handler changeHandler(Handler (*real)(int, Handler), int signal, Handler handler, unsigned flags) {
  if ((signal != SIGSEGV && signal != SIGTRAP) || handler == SIG_ERR) return real(signal, handler);
  struct sigaction action{};
  struct sigaction old{};
  action.sa_handler = handler;
  action.sa_flags = static_cast<int>(flags);
  return changeAction(signal, &action, &old) == 0 ? old.sa_handler : SIG_ERR;
}

// This runs before the program can block signals, drop its privileges or use up its descriptors.
[[gnu::constructor]] void prepareProcess() {
  const int savedErrno = errno;
  // A signal handler may be the first to call these, and cannot safely look them up.
  useRealSigaction(nextSigaction.get());
  isPrepared = true;
  for (auto* next : {&nextSignal, &nextSysvSignal}) next->get();
  for (auto* next : {&nextSigprocmask, &nextPthreadSigmask}) next->get();
  try {
    const Options options = parseOptions(Environment::ofProcess());
    if (!options.reportDir.empty()) verdict::joinRun(options.reportDir);
    mayTrap = options.sanitize.value_or(false) && options.guard == GuardKind::Trap;
  } catch (const std::exception&) {
    mayTrap =
        false;  // Bad options are reported when the program first calls hostfence, if it does.
  }
  if (mayTrap) {
    // A mask is inherited from the program that started this one.
    sigset_t inherited{};
    changeSignalMask(SIG_UNBLOCK, setOfSignals({SIGSEGV, SIGTRAP}), &inherited);
    blockedOnThread = takeOutOf(inherited);
  }
  errno = savedErrno;
}

}  // namespace

int onSigaction(int, const struct sigaction*, struct sigaction*) HOSTFENCE_EXPORT_AS(sigaction);
int onSigaction(int signal, const struct sigaction* action, struct sigaction* old) {
  return changeAction(signal, action, old);
}

Handler onSignal(int, Handler) HOSTFENCE_EXPORT_AS(signal);
Handler onSignal(int signal, Handler handler) {
  return changeHandler(nextSignal.get(), signal, handler, SA_RESTART);
}

// This is what `signal` means in a program that is compiled as strict ISO C.
Handler onSysvSignal(int, Handler) HOSTFENCE_EXPORT_AS(__sysv_signal);
Handler onSysvSignal(int signal, Handler handler) {
  return changeHandler(nextSysvSignal.get(), signal, handler, SA_RESETHAND | SA_NODEFER);
}

int onSigprocmask(int, const sigset_t*, sigset_t*) HOSTFENCE_EXPORT_AS(sigprocmask);
int onSigprocmask(int how, const sigset_t* set, sigset_t* old) {
  return changeMask(nextSigprocmask.get(), how, set, old);
}

int onPthreadSigmask(int, const sigset_t*, sigset_t*) HOSTFENCE_EXPORT_AS(pthread_sigmask);
int onPthreadSigmask(int how, const sigset_t* set, sigset_t* old) {
  return changeMask(nextPthreadSigmask.get(), how, set, old);
}

}  // namespace hostfence::preload
