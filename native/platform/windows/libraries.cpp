#include "platform/libraries.h"

#include <algorithm>
#include <array>
#include <set>

#include "base/text.h"
#include "platform/fork.h"
#include "platform/windows/image.h"

namespace hostfence {
namespace {

// Windows has no one table of symbols, so the first file that exports a name stands for it.
void* firstExport(const char* name, bool skipsOwn) {
  for (HMODULE module : Image::all()) {
    const Image image(module);
    if (!image || (skipsOwn && image.isOwn())) continue;
    if (void* symbol = symbolIn(module, name)) return symbol;
  }
  return nullptr;
}

}  // namespace

Loading loadLibrary(const std::string& name) {
  // A bare name is a driver's, and no file in the current folder may pass for that.
  const bool isBare = name.find_first_of("/\\") == std::string::npos;
  const auto systemFolder = [] { return toUtf8(textFrom(GetSystemDirectoryW)); };
  const std::wstring path = toSystemPath(isBare ? systemFolder() + "\\" + name : name);
  if (GetFileAttributesW(path.c_str()) == INVALID_FILE_ATTRIBUTES) return {};

  DWORD mode = 0;
  SetThreadErrorMode(SEM_FAILCRITICALERRORS, &mode);  // A failure would otherwise open a window.
  HMODULE module = LoadLibraryExW(path.c_str(), nullptr, LOAD_WITH_ALTERED_SEARCH_PATH);
  const DWORD error = GetLastError();
  SetThreadErrorMode(mode, nullptr);
  if (module) return {module, Image(module).path(), ""};
  return {nullptr, "",
          error == ERROR_MOD_NOT_FOUND ? "a DLL that it needs is missing" : messageOf(error)};
}

std::vector<std::string> loadedLibraries() {
  std::vector<std::string> paths;
  for (HMODULE module : Image::all()) {
    const Image image(module);
    if (image && module != GetModuleHandleW(nullptr)) paths.push_back(image.path());
  }
  return paths;
}

LibraryHandle holdLibrary(const char* path) {
  HMODULE module = nullptr;
  if (path) GetModuleHandleExW(0, toWide(path).c_str(), &module);
  return module;
}

void releaseLibrary(LibraryHandle library) { FreeLibrary(static_cast<HMODULE>(library)); }

void* symbolIn(LibraryHandle library, const char* name) {
  const KeptErrors kept;
  return functionIn<void>(static_cast<HMODULE>(library), name);
}

void* globalSymbol(const char* name) { return firstExport(name, false); }
void* nextSymbol(const char* name) { return firstExport(name, true); }

const char* pathOfFileAt(const void* address) {
  const Image image(address);
  if (!image) return nullptr;
  std::string path = image.path();
  static constinit Mutex mutex;
  static auto* const paths = new std::set<std::string>;  // Callers keep the text.
  const std::lock_guard lock(mutex);
  return paths->insert(std::move(path)).first->c_str();
}

bool isSystemLibrary(std::string_view name) {
  constexpr std::array kStarts{"ntdll.", "kernel32.", "kernelbase.", "ucrtbase",
                               "msvcr",  "msvcp",     "vcruntime",   "libstdc++-"};
  const std::string lower = lowered(name);
  return std::ranges::any_of(kStarts, [&](const char* start) { return lower.starts_with(start); });
}

bool areInOneFile(const void* address, const void* otherAddress) {
  return Image(address).module() == Image(otherAddress).module();
}

bool executableHas(std::string_view text) {
  return std::ranges::any_of(Image(GetModuleHandleW(nullptr)).constants(), [&](auto section) {
    return section.find(text) != std::string_view::npos;
  });
}

}  // namespace hostfence
