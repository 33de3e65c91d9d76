#pragma once

#ifndef NOMINMAX
#define NOMINMAX
#endif
#define WIN32_LEAN_AND_MEAN
#include <windows.h>

#include <cstdint>
#include <string>

// The border to Windows. hostfence's text is UTF-8, which only the wide functions can take whole.
namespace hostfence {

std::wstring toWide(const std::string& text);
std::string toUtf8(const std::wstring& text);
// Gives a path in the form that has no limit on its length, if it needs that.
std::wstring toSystemPath(const std::string& path);

// Returns `succeeded`. After a failure it puts the nearest cause into errno.
bool noteErrno(bool succeeded);
std::string messageOf(DWORD error);

// Calls a function that writes text, and that gives the room it needs if it has too little.
template <typename Fill>
std::wstring textFrom(Fill fill) {
  std::wstring text(MAX_PATH, L'\0');
  for (;;) {
    const DWORD length = fill(text.data(), static_cast<DWORD>(text.size()));
    const bool fits = length < text.size();
    text.resize(fits ? length : 2 * size_t{length});
    if (fits) return text;
  }
}

// The program may be about to read the cause of its own last failure.
class KeptErrors {
 public:
  KeptErrors();
  ~KeptErrors();
  KeptErrors(const KeptErrors&) = delete;
  KeptErrors& operator=(const KeptErrors&) = delete;

 private:
  DWORD system_;
  int library_;
};

template <typename Function>
Function* functionIn(HMODULE module, const char* name) {
  if (!module) return nullptr;
  return reinterpret_cast<Function*>(reinterpret_cast<uintptr_t>(GetProcAddress(module, name)));
}

// Looks only in the system's folder, so that no file beside the program can pass for the library.
inline HMODULE systemLibrary(const wchar_t* name) {
  return LoadLibraryExW(name, nullptr, LOAD_LIBRARY_SEARCH_SYSTEM32);
}

}  // namespace hostfence
