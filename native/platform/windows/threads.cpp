#include "platform/threads.h"

#include <algorithm>
#include <array>

#include "platform/windows/handles.h"

namespace hostfence {
namespace {

constexpr DWORD kRightToLook = THREAD_QUERY_LIMITED_INFORMATION | THREAD_GET_CONTEXT | SYNCHRONIZE;

HMODULE ntdll() { return GetModuleHandleW(L"ntdll.dll"); }

// A thread that waits in the kernel stands just after the `syscall` of one of ntdll's functions.
// The call's arguments are gone by then, so any wait may have a time limit.
ThreadState stateAt(DWORD64 instruction) {
  const auto isIn = [&](const char* function) {
    constexpr DWORD64 kFunctionBytes = 32;
    return instruction - reinterpret_cast<DWORD64>(functionIn<void>(ntdll(), function)) <
           kFunctionBytes;
  };
  constexpr std::array kWaits{"NtWaitForSingleObject",
                              "NtWaitForMultipleObjects",
                              "NtWaitForAlertByThreadId",
                              "NtWaitForKeyedEvent",
                              "NtReadFile",
                              "NtDeviceIoControlFile",
                              "NtRemoveIoCompletion",
                              "NtRemoveIoCompletionEx"};
  if (isIn("NtDelayExecution")) return ThreadState::Sleeping;
  if (isIn("NtWaitForWorkViaWorkerFactory")) return ThreadState::Blocked;
  return std::ranges::any_of(kWaits, isIn) ? ThreadState::Expecting : ThreadState::Running;
}

std::chrono::nanoseconds durationOf(const FILETIME& time) {
  return std::chrono::nanoseconds(100) * (int64_t{time.dwHighDateTime} << 32 | time.dwLowDateTime);
}

// The documented way to list threads takes a copy of those of the whole machine.
template <typename Visit>
void forEachThread(Visit visit) {
  using Next =
      LONG WINAPI(HANDLE process, HANDLE previous, ACCESS_MASK, ULONG, ULONG, HANDLE * next);
  static auto* const next = functionIn<Next>(ntdll(), "NtGetNextThread");
  File thread;
  HANDLE found = nullptr;
  while (next && next(GetCurrentProcess(), found, kRightToLook, 0, 0, &found) == 0) {
    thread = owning(found);
    if (WaitForSingleObject(found, 0) == WAIT_TIMEOUT) visit(GetThreadId(found));
  }
}

}  // namespace

ThreadId thisThread() noexcept { return GetCurrentThreadId(); }

uint64_t threadCount() noexcept {
  uint64_t count = 0;
  forEachThread([&](ThreadId) { ++count; });
  return count;
}

std::vector<ThreadId> threadsOfProcess() {
  std::vector<ThreadId> threads;
  forEachThread([&](ThreadId thread) { threads.push_back(thread); });
  return threads;
}

ThreadSight lookAt(ThreadId id) {
  const File thread = owning(OpenThread(kRightToLook, FALSE, id));
  // The id of a thread that has ended may since have gone to another process.
  if (!thread || GetProcessIdOfThread(handleOf(thread)) != GetCurrentProcessId() ||
      WaitForSingleObject(handleOf(thread), 0) != WAIT_TIMEOUT)
    return {ThreadState::Gone, {}};
  CONTEXT context{};
  context.ContextFlags = CONTEXT_CONTROL;
  const bool isKnown = GetThreadContext(handleOf(thread), &context);
  FILETIME unused{};
  FILETIME inKernel{};
  FILETIME inProgram{};
  GetThreadTimes(handleOf(thread), &unused, &unused, &inKernel, &inProgram);
  return {isKnown ? stateAt(context.Rip) : ThreadState::Blocked,
          durationOf(inKernel) + durationOf(inProgram)};
}

}  // namespace hostfence
