#include "platform/linux/signal_chain.h"

#include <ucontext.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <utility>

#include "platform/fork.h"
#include "platform/linux/signal_mask.h"

namespace hostfence {
namespace {

// A program that installs a handler may keep ours, to call it or to put it back. So each of the
// program's handlers that we get in front of has an entry function of its own. Whichever way the
// program then strings them together, each entry passes signals to the handler that it replaced.
constexpr size_t kEntries = 16;
constexpr struct sigaction kDefaultAction{};

// A handler cannot take a lock, so it may read an action while another thread replaces it. The new
// one goes into the other half, and becomes current in one step.
class StoredAction {
 public:
  const struct sigaction& get() const { return halves_[current_]; }
  void set(const struct sigaction& action) {
    const size_t other = 1 - current_;
    halves_[other] = action;
    current_ = other;
  }

 private:
  std::array<struct sigaction, 2> halves_{};
  std::atomic<size_t> current_{0};
};

struct Chain {
  std::atomic<SignalTaker> taker{nullptr};
  std::array<StoredAction, kEntries> replaced{};
  size_t used = 0;
};

constinit std::array<Chain, 2> chains{};
constinit Mutex chainMutex;
constinit std::atomic<Sigaction> realSigaction{sigaction};

Chain& chainOf(int signal) { return chains[signal == SIGSEGV ? 0 : 1]; }

void actByDefault(int signal, const siginfo_t& info, bool isIgnored) {
  const bool wasSent = info.si_code <= 0;
  if (wasSent && isIgnored) return;
  realSigaction.load()(signal, &kDefaultAction, nullptr);
  // A fault repeats on return, and so dumps core at the right instruction. A trap does not.
  if (wasSent || signal == SIGTRAP) std::raise(signal);
}

// A fault is never blocked, even while the program's handler for one runs: that handler may touch a
// guarded page, or leave by a jump that does not restore the mask.
[[gnu::noinline]] void maskAsKernelWould(const struct sigaction& action,
                                         const ucontext_t& context) {
  sigset_t mask;
  sigorset(&mask, &context.uc_sigmask, &action.sa_mask);
  sigdelset(&mask, SIGSEGV);
  sigdelset(&mask, SIGTRAP);
  changeSignalMask(SIG_SETMASK, mask);
}

void passOn(StoredAction& stored, int signal, siginfo_t* info, void* context) {
  const struct sigaction& action = stored.get();
  const auto handler = action.sa_handler;
  const auto detailedHandler = action.sa_sigaction;
  const auto flags = static_cast<unsigned>(action.sa_flags);
  if (handler == SIG_DFL || handler == SIG_IGN)
    return actByDefault(signal, *info, handler == SIG_IGN);
  maskAsKernelWould(action, *static_cast<ucontext_t*>(context));
  if ((flags & SA_RESETHAND) != 0) stored.set(kDefaultAction);
  if ((flags & SA_SIGINFO) != 0) return detailedHandler(signal, info, context);
  handler(signal);
}

template <size_t kEntry>
void onSignal(int signal, siginfo_t* info, void* context) {
  Chain& chain = chainOf(signal);
  const int savedErrno = errno;
  const bool wasOurs = chain.taker.load()(info, *static_cast<ucontext_t*>(context));
  errno = savedErrno;
  if (!wasOurs) passOn(chain.replaced[kEntry], signal, info, context);
}

constexpr auto kEntryFunctions = []<size_t... kEach>(std::index_sequence<kEach...>) {
  return std::array{&onSignal<kEach>...};
}(std::make_index_sequence<kEntries>());

// Returns the entry that the kernel calls now, or kEntries if it has the program's own action,
// `current`.
size_t installedEntry(int signal, struct sigaction& current) {
  realSigaction.load()(signal, nullptr, &current);
  return static_cast<size_t>(
      std::find(kEntryFunctions.begin(), kEntryFunctions.end(), current.sa_sigaction) -
      kEntryFunctions.begin());
}

void installEntry(int signal, size_t entry, const struct sigaction& programs) {
  chainOf(signal).replaced[entry].set(programs);
  struct sigaction ours{};
  ours.sa_sigaction = kEntryFunctions[entry];
  // The program's handler may depend on its alternate stack, as one for stack overflows does.
  ours.sa_flags = SA_SIGINFO | SA_NODEFER | (programs.sa_flags & (SA_ONSTACK | SA_RESTART));
  ours.sa_mask = asynchronousSignals();
  realSigaction.load()(signal, &ours, nullptr);
}

// The lock is also taken inside signal handlers, so none may start on the thread that holds it.
struct ChainLock {
  SignalMask blocked{SIG_BLOCK, asynchronousSignals()};
  std::lock_guard<Mutex> lock{chainMutex};
};

}  // namespace

void ensureTaker(int signal, SignalTaker taker) {
  struct sigaction current{};
  if (installedEntry(signal, current) < kEntries) return;
  const ChainLock lock;
  Chain& chain = chainOf(signal);
  chain.taker = taker;
  if (installedEntry(signal, current) < kEntries) return;
  size_t entry = 0;
  while (entry < chain.used && chain.replaced[entry].get().sa_handler != current.sa_handler)
    ++entry;
  // Past that many different handlers, the newest ones share the last entry.
  entry = std::min(entry, kEntries - 1);
  chain.used = std::max(chain.used, entry + 1);
  installEntry(signal, entry, current);
}

void useRealSigaction(Sigaction real) { realSigaction = real; }

int setProgramsAction(int signal, const struct sigaction* action, struct sigaction* old) {
  const Sigaction real = realSigaction;
  if (signal != SIGSEGV && signal != SIGTRAP) return real(signal, action, old);
  const ChainLock lock;
  struct sigaction previous{};
  const size_t entry = installedEntry(signal, previous);
  if (entry == kEntries) return real(signal, action, old);
  previous = chainOf(signal).replaced[entry].get();
  if (action) installEntry(signal, entry, *action);
  if (old) *old = previous;
  return 0;
}

}  // namespace hostfence
