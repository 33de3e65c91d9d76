#include "platform/windows/faults.h"

#include <array>
#include <utility>

#include "platform/fault_routes.h"
#include "platform/large_stack.h"

namespace hostfence {
namespace {

// With this flag the processor raises an exception after one instruction, which is when the pages
// that were opened for that instruction are protected again.
constexpr DWORD kTrapFlag = 0x100;

struct Step {
  // A gather has up to 16 elements, and each may straddle two pages.
  std::array<uintptr_t, 32> addresses{};
  size_t count = 0;
};

constinit thread_local Step stepOfThread{};

uint64_t offsetOf(uintptr_t address, const Mapping& mapping) {
  return address - reinterpret_cast<uintptr_t>(mapping.host());
}

// Returns whether this thread was in a step.
bool endStep(CONTEXT& context) {
  Step& step = stepOfThread;
  if (step.count == 0) return false;
  for (; step.count > 0; --step.count) {
    const uintptr_t address = step.addresses[step.count - 1];
    if (Mapping* mapping = mappingAt(address)) mapping->restorePage(offsetOf(address, *mapping));
  }
  context.EFlags &= ~kTrapFlag;
  return true;
}

// A fault of ours is synchronous, and comes from a load or store of tensor data. The thread is
// therefore not inside the allocator or the checker, and the listener may lock and allocate.
bool takeFault(const EXCEPTION_RECORD& record, CONTEXT& context) {
  const ULONG_PTR operation = record.ExceptionInformation[0];
  const uintptr_t address = record.ExceptionInformation[1];
  Mapping* mapping = operation == EXCEPTION_EXECUTE_FAULT ? nullptr : mappingAt(address);
  if (!mapping) return false;

  const uint64_t offset = offsetOf(address, *mapping);
  Step& step = stepOfThread;
  const CONTEXT* outer = std::exchange(interruptedContext, &context);
  const Mapping::Passage passage =
      mapping->notify({.bytes = {offset, offset + 1},
                       .mode = operation == EXCEPTION_WRITE_FAULT ? Mode::Write : Mode::Read,
                       // A debugger would take the step's exception for itself.
                       .canStep = !IsDebuggerPresent() && step.count < step.addresses.size()});
  interruptedContext = outer;
  if (passage == Mapping::Passage::Step) {
    step.addresses[step.count++] = address;
    context.EFlags |= kTrapFlag;
  }
  if (passage != Mapping::Passage::Open) mapping->liftPage(offset);
  return true;
}

// Every exception of the process comes by here, C++ exceptions too, and most are not ours.
LONG WINAPI onException(EXCEPTION_POINTERS* exception) {
  const EXCEPTION_RECORD& record = *exception->ExceptionRecord;
  CONTEXT& context = *exception->ContextRecord;
  const KeptErrors kept;
  if (record.ExceptionCode == EXCEPTION_ACCESS_VIOLATION && takeFault(record, context))
    return EXCEPTION_CONTINUE_EXECUTION;
  if (record.ExceptionCode == EXCEPTION_SINGLE_STEP)
    return endStep(context) ? EXCEPTION_CONTINUE_EXECUTION : EXCEPTION_CONTINUE_SEARCH;
  // An instruction that was let through one page may have no right to another.
  if ((context.EFlags & kTrapFlag) != 0) endStep(context);
  return EXCEPTION_CONTINUE_SEARCH;
}

}  // namespace

// A vectored handler comes before a program's `__try` blocks, its filter and its `signal` handler.
void ensureFaultHandler() {
  static const void* const handler [[maybe_unused]] = AddVectoredExceptionHandler(1, onException);
}

// A handler runs on its thread's own stack, so there is no small one to leave.
void runOnLargeStack(void (*function)(void*), void* argument) { function(argument); }

}  // namespace hostfence
