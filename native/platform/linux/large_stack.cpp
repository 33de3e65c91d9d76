#include "platform/large_stack.h"

#include <sys/mman.h>

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

#ifdef __x86_64__

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming)
extern "C" {
// Null unless the program has AddressSanitizer, which must be told where the stack is.
[[gnu::weak]] void __sanitizer_start_switch_fiber(void** saved, const void* bottom, size_t size);
[[gnu::weak]] void __sanitizer_finish_switch_fiber(void* saved, const void** bottom, size_t* size);

[[gnu::visibility("hidden")]] void hostfence_call_on_stack(void* argument, void (*function)(void*),
                                                           void* top);
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

// The frame pointer keeps the old stack's address, and tells an unwinder the way back to it.
asm(R"(
  .pushsection .text
  .globl hostfence_call_on_stack
  .hidden hostfence_call_on_stack
  .type hostfence_call_on_stack, @function
hostfence_call_on_stack:
  .cfi_startproc
  pushq %rbp
  .cfi_def_cfa_offset 16
  .cfi_offset %rbp, -16
  movq %rsp, %rbp
  .cfi_def_cfa_register %rbp
  movq %rdx, %rsp
  callq *%rsi
  leave
  .cfi_def_cfa %rsp, 8
  retq
  .cfi_endproc
  .size hostfence_call_on_stack, . - hostfence_call_on_stack
  .popsection
)");

namespace hostfence {
namespace {

constexpr size_t kStackBytes = size_t{1} << 20;

struct LargeStack {
  std::atomic<bool> isTaken{false};
  std::atomic<std::byte*> bottom{nullptr};  // Mapped at its first use, and then kept.
};

alignas(64) constinit std::array<std::byte, kStackBytes> firstStack{};
constinit std::array<LargeStack, 256> largeStacks{};

bool isOnLargeStack() {
  const auto here = reinterpret_cast<uintptr_t>(__builtin_frame_address(0));
  for (const LargeStack& stack : largeStacks) {
    const auto bottom = reinterpret_cast<uintptr_t>(stack.bottom.load());
    if (bottom != 0 && here - bottom < kStackBytes) return true;
  }
  return false;
}

LargeStack* takeLargeStack() {
  for (LargeStack& stack : largeStacks) {
    if (stack.isTaken.exchange(true)) continue;
    if (stack.bottom) return &stack;
    void* memory = &stack == largeStacks.data()
                       ? firstStack.data()
                       : mmap(nullptr, kStackBytes, PROT_READ | PROT_WRITE,
                              MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
    if (memory != MAP_FAILED) {
      stack.bottom = static_cast<std::byte*>(memory);
      return &stack;
    }
    stack.isTaken = false;
    break;
  }
  return nullptr;
}

// One visit to a large stack. Its ends are destructors, so that an exception ends it too.
class StackVisit {
 public:
  StackVisit(LargeStack& stack, void (*function)(void*), void* argument)
      : stack_(stack), function_(function), argument_(argument) {
    if (__sanitizer_start_switch_fiber)
      __sanitizer_start_switch_fiber(&saved_, stack.bottom, kStackBytes);
  }
  ~StackVisit() {
    if (__sanitizer_finish_switch_fiber) __sanitizer_finish_switch_fiber(saved_, nullptr, nullptr);
    stack_.isTaken = false;
  }
  StackVisit(const StackVisit&) = delete;
  StackVisit& operator=(const StackVisit&) = delete;

  [[gnu::no_sanitize_address]] static void run(void* self) {
    struct Arrival {
      const void* bottom = nullptr;
      size_t size = 0;
      ~Arrival() {
        if (__sanitizer_start_switch_fiber) __sanitizer_start_switch_fiber(nullptr, bottom, size);
      }
    } from;
    if (__sanitizer_finish_switch_fiber)
      __sanitizer_finish_switch_fiber(nullptr, &from.bottom, &from.size);
    const auto* visit = static_cast<StackVisit*>(self);
    visit->function_(visit->argument_);
  }

 private:
  LargeStack& stack_;
  void (*function_)(void*);
  void* argument_;
  void* saved_ = nullptr;
};

}  // namespace

void runOnLargeStack(void (*function)(void*), void* argument) {
  // With none to be had, waiting for one could deadlock with its user.
  LargeStack* stack = isOnLargeStack() ? nullptr : takeLargeStack();
  if (!stack) return function(argument);
  StackVisit visit(*stack, function, argument);
  hostfence_call_on_stack(&visit, StackVisit::run, stack->bottom + kStackBytes);
}

}  // namespace hostfence

#else

void hostfence::runOnLargeStack(void (*function)(void*), void* argument) { function(argument); }

#endif
