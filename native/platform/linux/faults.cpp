#include "platform/fault_routes.h"

#include <ucontext.h>

#include <atomic>
#include <csignal>

#include "platform/large_stack.h"
#include "platform/linux/signal_chain.h"
#include "platform/linux/single_step.h"

// These functions are null unless the program has ThreadSanitizer.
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

struct Cause {
  std::optional<Mode> mode;
  bool instructionFetch = false;
};

Cause causeOf([[maybe_unused]] const ucontext_t& context) {
#ifdef __x86_64__
  const auto code = context.uc_mcontext.gregs[REG_ERR];
  return {(code & 2) != 0 ? Mode::Write : Mode::Read, (code & 16) != 0};
#else
  return {};
#endif
}

// ThreadSanitizer would report each allocation in a signal handler. On a fiber of its own the
// handler counts as ordinary code, and is still checked for data races.
template <typename Body>
void asOrdinaryCode(Body body) {
  if (!__tsan_create_fiber) return body();
  void* interrupted = __tsan_get_current_fiber();
  void* fiber = __tsan_create_fiber(0);
  __tsan_switch_to_fiber(fiber, 0);
  body();
  __tsan_switch_to_fiber(interrupted, 0);
  __tsan_destroy_fiber(fiber);
}

uint64_t offsetOf(uintptr_t address, const Mapping& mapping) {
  return address - reinterpret_cast<uintptr_t>(mapping.host());
}

// A fault of ours is synchronous, and comes from a load or store of tensor data. The thread is
// therefore not inside the allocator or the checker, and the listener may lock and allocate.
void answerFault(Mapping& mapping, uintptr_t address, const Cause& cause, ucontext_t& context) {
  const uint64_t offset = offsetOf(address, mapping);
  Mapping::Passage passage{};
  asOrdinaryCode([&] {
    passage =
        mapping.notify({.bytes = {offset, offset + 1}, .mode = cause.mode, .canStep = canStep()});
  });
  if (passage == Mapping::Passage::Step) beginStep(context, address);
  if (passage != Mapping::Passage::Open) mapping.liftPage(offset);
}

bool takeFault(siginfo_t* info, ucontext_t& context) {
  const auto address = reinterpret_cast<uintptr_t>(info->si_addr);
  const Cause cause = causeOf(context);
  const bool mayBeOurs = info->si_code == SEGV_ACCERR && !cause.instructionFetch;
  Mapping* mapping = mayBeOurs ? mappingAt(address) : nullptr;
  if (mapping) {
    onLargeStack([&] { answerFault(*mapping, address, cause, context); });
  } else {
    endStep(context);  // An instruction that was let through one page may have no right to another.
  }
  return mapping != nullptr;
}

void restorePageAt(uintptr_t address) {
  if (Mapping* mapping = mappingAt(address)) mapping->restorePage(offsetOf(address, *mapping));
}

}  // namespace

void ensureFaultHandler() {
  static constinit std::atomic<bool> isPrepared{false};
  if (!isPrepared) {
    static constinit Mutex preparing;
    const std::lock_guard lock(preparing);
    if (!isPrepared) prepareStepping(restorePageAt);
    isPrepared = true;
  }
  ensureTaker(SIGSEGV, takeFault);
}

}  // namespace hostfence
