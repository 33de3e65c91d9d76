#pragma once

#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>
#include <initializer_list>

namespace hostfence {

inline sigset_t setOfSignals(std::initializer_list<int> signals) {
  sigset_t set;
  sigemptyset(&set);
  for (const int signal : signals) sigaddset(&set, signal);
  return set;
}

// All signals but those that an instruction raises. The kernel kills a thread that has blocked the
// one that it raises.
inline sigset_t asynchronousSignals() {
  sigset_t set;
  sigfillset(&set);
  for (const int raised : {SIGSEGV, SIGTRAP, SIGBUS, SIGFPE, SIGILL, SIGSYS})
    sigdelset(&set, raised);
  return set;
}

// As pthread_sigmask, but past the preloaded library, which stands in front of that.
inline void changeSignalMask(int how, const sigset_t& signals, sigset_t* old = nullptr) {
  syscall(SYS_rt_sigprocmask, how, &signals, old, _NSIG / 8);
}

// Changes the thread's mask for as long as it lives.
class SignalMask {
 public:
  SignalMask(int how, const sigset_t& signals) { changeSignalMask(how, signals, &before_); }
  ~SignalMask() { changeSignalMask(SIG_SETMASK, before_); }
  SignalMask(const SignalMask&) = delete;
  SignalMask& operator=(const SignalMask&) = delete;

 private:
  sigset_t before_{};
};

}  // namespace hostfence
