#include "platform/linux/single_step.h"

#ifdef __x86_64__

#include <fcntl.h>
#include <pthread.h>

#include <array>
#include <atomic>
#include <cstring>

#include <unistd.h>
#include "platform/file.h"
#include "platform/large_stack.h"
#include "platform/linux/signal_chain.h"
#include "platform/linux/signal_mask.h"

namespace hostfence {
namespace {

constexpr greg_t kTrapFlag = 0x100;

// Not thread-local: in a library that was loaded late, a thread's first use of that allocates, and
// a SIGTRAP of the program's own can come at any moment.
struct Step {
  std::atomic<pthread_t> thread{0};
  // The thread had blocked these signals before the step. A signal frame has only this part of a
  // sigset_t.
  std::array<unsigned char, _NSIG / 8> mask{};
  // A gather has up to 16 elements, and each may straddle two pages.
  std::array<uintptr_t, 32> addresses{};
  size_t count = 0;
};

constinit std::array<Step, 256> stepsUnderWay{};
constinit std::atomic<PageCloser> closePage{nullptr};
constinit std::atomic<bool> isProbing{false};
constinit std::atomic<bool> stepsWork{false};

greg_t& flagsOf(ucontext_t& context) { return context.uc_mcontext.gregs[REG_EFL]; }

Step* stepOfThread() {
  const pthread_t self = pthread_self();
  for (Step& step : stepsUnderWay) {
    if (step.thread == self) return &step;
  }
  return nullptr;
}

Step* claimStep() {
  for (Step& step : stepsUnderWay) {
    if (pthread_t none = 0; step.thread.compare_exchange_strong(none, pthread_self())) return &step;
  }
  return nullptr;
}

void closePagesOf(Step& step) {
  for (; step.count > 0; --step.count) closePage.load()(step.addresses[step.count - 1]);
}

bool takeTrap(siginfo_t* info, ucontext_t& context) {
  if (info->si_code != TRAP_TRACE) return false;
  if (!isProbing) return endStep(context);
  flagsOf(context) &= ~kTrapFlag;
  stepsWork = true;
  return true;
}

bool hasDebugger() {
  const File status(open("/proc/self/status", O_RDONLY | O_CLOEXEC));
  const std::string text = status ? status.readUpTo(4096) : "";
  return text.find("TracerPid:") != std::string::npos &&
         text.find("TracerPid:\t0\n") == std::string::npos;
}

}  // namespace

void prepareStepping(PageCloser close) {
  closePage = close;
  if (hasDebugger()) return;
  ensureTaker(SIGTRAP, takeTrap);
  const SignalMask blocked(SIG_SETMASK, asynchronousSignals());
  isProbing = true;
  // The flags go below the 128 bytes under the stack pointer that a function may be using.
  asm volatile(
      "lea -128(%%rsp), %%rsp; pushfq; orq $0x100, (%%rsp); popfq; nop; lea 128(%%rsp), %%rsp"
      :
      :
      : "cc", "memory");
  isProbing = false;
}

bool canStep() { return stepsWork; }

void beginStep(ucontext_t& context, uintptr_t address) {
  Step* step = stepOfThread();
  // An instruction that touches a second page faults again within its step.
  const bool isUnderWay = step && (flagsOf(context) & kTrapFlag) != 0;
  if (!step) step = claimStep();
  if (!step || (isUnderWay && step->count == step->addresses.size())) return;
  if (!isUnderWay) {
    // The step has pages already if a handler of the program's jumped out of an earlier one.
    closePagesOf(*step);
    ensureTaker(SIGTRAP, takeTrap);
    // No other handler may run between this one and the instruction, while the page is open.
    const sigset_t blocked = asynchronousSignals();
    std::memcpy(step->mask.data(), &context.uc_sigmask, step->mask.size());
    std::memcpy(&context.uc_sigmask, &blocked, step->mask.size());
    flagsOf(context) |= kTrapFlag;
  }
  step->addresses[step->count++] = address;
}

bool endStep(ucontext_t& context) {
  Step* step = (flagsOf(context) & kTrapFlag) != 0 ? stepOfThread() : nullptr;
  if (!step) return false;
  flagsOf(context) &= ~kTrapFlag;
  onLargeStack([&] {
    std::memcpy(&context.uc_sigmask, step->mask.data(), step->mask.size());
    closePagesOf(*step);
  });
  step->thread = 0;
  return true;
}

}  // namespace hostfence

#else

namespace hostfence {

void prepareStepping(PageCloser /*close*/) {}
bool canStep() { return false; }
void beginStep(ucontext_t& /*context*/, uintptr_t /*address*/) {}
bool endStep(ucontext_t& /*context*/) { return false; }

}  // namespace hostfence

#endif
