// By the time that a DLL hears of an exit, the other threads have been killed, perhaps inside a
// lock of ours, and the exit code is no longer known. So hostfence stands in front of ExitProcess,
// which every C runtime ends with.
#include <atomic>

#include "platform/process.h"
#include "platform/windows/image.h"
#include "platform/windows/imports.h"

namespace hostfence {
namespace {

using Exit = void WINAPI(UINT code);

constinit ExitSteps exitSteps{};
constinit std::atomic<void (*)()> stepBeforeLibraries{nullptr};
// Another copy of hostfence may have got in front first, and is then passed on to.
constinit std::atomic<Exit*> nextExit{nullptr};
constinit std::atomic<bool> hasBegunToExit{false};
constinit std::atomic<int> exitCode{0};

void beginToExit() {
  if (!hasBegunToExit.exchange(true) && exitSteps.whileExiting) exitSteps.whileExiting();
}

void WINAPI onExit(UINT code) {
  beginToExit();
  if (const auto step = stepBeforeLibraries.exchange(nullptr)) step();
  exitCode = static_cast<int>(code);
  if (exitSteps.lastOfAll) exitCode = exitSteps.lastOfAll(exitCode);
  nextExit.load()(exitCode);
}

// The destructors of other DLLs may have raced since, and a process can end without ExitProcess.
[[gnu::destructor]] void onDetach() {
  if (!exitSteps.lastOfAll) return;
  beginToExit();
  const int decided = exitSteps.lastOfAll(exitCode);
  if (decided == exitCode) return;
  flushOutput();
  exitAtOnce(decided);
}

void watchForExit() {
  static constinit std::atomic<bool> isWatching{false};
  if (isWatching.exchange(true)) return;
  Image::pinOwn();
  redirectImports([](std::string_view name, void* current) -> void* {
    if (name != "ExitProcess") return nullptr;
    Exit* none = nullptr;
    nextExit.compare_exchange_strong(none, reinterpret_cast<Exit*>(current));
    return reinterpret_cast<void*>(onExit);
  });
}

}  // namespace

void runAtExit(ExitSteps steps) {
  exitSteps = steps;
  watchForExit();
}

void runBeforeLibrariesEnd(void (*step)()) {
  stepBeforeLibraries = step;
  watchForExit();
}

// The program may have another C runtime than ours.
void flushOutput() noexcept {
  for (const wchar_t* runtime : {L"ucrtbase.dll", L"msvcrt.dll"}) {
    if (auto* flush = functionIn<int(void*)>(GetModuleHandleW(runtime), "fflush")) flush(nullptr);
  }
}

void exitAtOnce(int code) noexcept {
  for (;;) TerminateProcess(GetCurrentProcess(), code);
}

// No handler sees this exception, which goes to a debugger or to Windows Error Reporting.
void abortAtOnce() noexcept {
  RaiseFailFastException(nullptr, nullptr, 0);
  exitAtOnce(3);  // The C runtime's `abort` has this code.
}

}  // namespace hostfence
