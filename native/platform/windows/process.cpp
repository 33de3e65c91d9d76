#include "platform/process.h"

#include <array>
#include <cstdlib>
#include <new>

#include "platform/file.h"
#include "platform/windows/image.h"

// This header needs windows.h before it.
#include <shellapi.h>

namespace hostfence {
namespace {

bool writeToConsole(HANDLE output, const std::string& line) {
  DWORD unused = 0;
  if (!GetConsoleMode(output, &unused)) return false;
  const std::wstring text = toWide(line);
  return WriteConsoleW(output, text.data(), text.size(), &unused, nullptr);
}

}  // namespace

uint64_t processId() noexcept { return GetCurrentProcessId(); }

const char* programName() noexcept {
  using Name = std::array<char, size_t{3} * MAX_PATH>;
  // A report must be saved even when no memory can be allocated.
  static const Name name = [] {
    static std::array<wchar_t, 32768> path{};
    const std::wstring_view full(path.data(),
                                 GetModuleFileNameW(nullptr, path.data(), path.size()));
    Name text{};
    WideCharToMultiByte(CP_UTF8, 0, &path[full.rfind(L'\\') + 1], -1, text.data(), text.size() - 1,
                        nullptr, nullptr);
    return text;
  }();
  return name.data();
}

std::string argumentEndingIn(std::string_view ending) {
  // Importing shell32 would load the window system into every program.
  auto* const split =
      functionIn<decltype(CommandLineToArgvW)>(systemLibrary(L"shcore.dll"), "CommandLineToArgvW");
  int count = 0;
  wchar_t** arguments = split ? split(GetCommandLineW(), &count) : nullptr;
  std::string found;
  for (int i = 0; i < count && found.empty(); ++i) {
    if (std::string text = toUtf8(arguments[i]); text.ends_with(ending)) found = std::move(text);
  }
  LocalFree(static_cast<void*>(arguments));
  return found;
}

// Not getenv: it gives the ANSI code page, and misses what another C runtime has set since.
std::optional<std::string> environmentVariable(const char* name) {
  const std::wstring key = toWide(name);
  if (GetEnvironmentVariableW(key.c_str(), nullptr, 0) == 0) return std::nullopt;
  return toUtf8(textFrom(
      [&](wchar_t* text, DWORD room) { return GetEnvironmentVariableW(key.c_str(), text, room); }));
}

void printLine(std::string_view prefix, std::string_view message) noexcept {
  const KeptErrors kept;
  HANDLE output = GetStdHandle(STD_ERROR_HANDLE);
  try {
    const std::string line = std::string(prefix).append(message).append("\n");
    // A console would read bytes in its own code page.
    if (!writeToConsole(output, line)) File::writeAll(HandleToLong(output), line);
  } catch (const std::bad_alloc&) {
    for (const std::string_view part : {prefix, message, std::string_view("\n")})
      File::writeAll(HandleToLong(output), part);
  }
}

// A console that does not take escape sequences would show them.
bool isStandardErrorATerminal() noexcept {
  DWORD mode = 0;
  return GetConsoleMode(GetStdHandle(STD_ERROR_HANDLE), &mode) &&
         (mode & ENABLE_VIRTUAL_TERMINAL_PROCESSING) != 0;
}

}  // namespace hostfence
