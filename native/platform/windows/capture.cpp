// Taking stacks. symbols.cpp gives their frames names.
#include "platform/call.h"
#include "platform/windows/faults.h"

namespace hostfence {
namespace {

constexpr size_t kMaxFrames = 48;

// Every function that calls another has an entry in its file's tables. So the walk ends at code
// that was made at run time, and at the thread's start.
std::vector<uintptr_t> walkFrom(CONTEXT context) {
  const auto* thread = reinterpret_cast<const NT_TIB*>(NtCurrentTeb());
  const auto isOnStack = [&](DWORD64 address) {
    return address >= reinterpret_cast<DWORD64>(thread->StackLimit) &&
           address < reinterpret_cast<DWORD64>(thread->StackBase);
  };
  static const auto threadStart = reinterpret_cast<DWORD64>(
      functionIn<void>(GetModuleHandleW(L"ntdll.dll"), "RtlUserThreadStart"));
  std::vector<uintptr_t> addresses;
  while (context.Rip != 0 && isOnStack(context.Rsp) && addresses.size() < kMaxFrames) {
    // A return address may already belong to the next function, so step back into the call.
    addresses.push_back(addresses.empty() ? context.Rip : context.Rip - 1);
    DWORD64 base = 0;
    RUNTIME_FUNCTION* function = RtlLookupFunctionEntry(addresses.back(), &base, nullptr);
    if (function && base + function->BeginAddress != threadStart) {
      void* handlerData = nullptr;
      DWORD64 frame = 0;
      RtlVirtualUnwind(UNW_FLAG_NHANDLER, base, context.Rip, function, &context, &handlerData,
                       &frame, nullptr);
    } else if (!function && addresses.size() == 1) {
      context.Rip = *reinterpret_cast<const DWORD64*>(context.Rsp);
      context.Rsp += sizeof(DWORD64);
    } else {
      break;
    }
  }
  return addresses;
}

}  // namespace

Stack Stack::capture() {
  CONTEXT context;
  RtlCaptureContext(&context);
  return Stack(walkFrom(context));
}

Stack Stack::captureInterrupted() {
  return interruptedContext ? Stack(walkFrom(*interruptedContext)) : capture();
}

CallRef captureCall(const char* name) {
  return std::make_shared<Call>(Call{name, Stack::capture()});
}

}  // namespace hostfence
