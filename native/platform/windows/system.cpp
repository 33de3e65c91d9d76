#include "platform/windows/system.h"

#include <array>
#include <cerrno>

#include "base/text.h"

namespace hostfence {

std::wstring toWide(const std::string& text) {
  std::wstring wide(text.size(), L'\0');
  const auto size = static_cast<int>(text.size());
  wide.resize(MultiByteToWideChar(CP_UTF8, 0, text.data(), size, wide.data(), size));
  return wide;
}

std::string toUtf8(const std::wstring& text) {
  std::string narrow(3 * text.size(), '\0');
  const auto size = static_cast<int>(text.size());
  narrow.resize(WideCharToMultiByte(CP_UTF8, 0, text.data(), size, narrow.data(), 3 * size, nullptr,
                                    nullptr));
  return narrow;
}

std::wstring toSystemPath(const std::string& path) {
  const std::wstring given = toWide(path);
  std::wstring full = textFrom([&](wchar_t* text, DWORD room) {
    return GetFullPathNameW(given.c_str(), room, text, nullptr);
  });
  if (full.size() < MAX_PATH || full.starts_with(LR"(\\?\)")) return full;
  return full.starts_with(LR"(\\)") ? LR"(\\?\UNC)" + full.substr(1) : LR"(\\?\)" + full;
}

bool noteErrno(bool succeeded) {
  if (succeeded) return true;
  switch (GetLastError()) {
    case ERROR_FILE_NOT_FOUND:
    case ERROR_PATH_NOT_FOUND: errno = ENOENT; break;
    case ERROR_FILE_EXISTS:
    case ERROR_ALREADY_EXISTS: errno = EEXIST; break;
    case ERROR_ACCESS_DENIED:
    case ERROR_SHARING_VIOLATION: errno = EACCES; break;
    case ERROR_DISK_FULL:
    case ERROR_HANDLE_DISK_FULL: errno = ENOSPC; break;
    case ERROR_BROKEN_PIPE:
    case ERROR_NO_DATA: errno = EPIPE; break;
    case ERROR_INVALID_NAME: errno = EINVAL; break;
    default: errno = EIO;
  }
  return false;
}

std::string messageOf(DWORD error) {
  std::array<wchar_t, 512> text{};
  FormatMessageW(FORMAT_MESSAGE_FROM_SYSTEM | FORMAT_MESSAGE_IGNORE_INSERTS, nullptr, error, 0,
                 text.data(), text.size(), nullptr);
  return std::string(trimmed(toUtf8(text.data()))) + " (error " + std::to_string(error) + ")";
}

KeptErrors::KeptErrors() : system_(GetLastError()), library_(errno) {}

KeptErrors::~KeptErrors() {
  errno = library_;
  SetLastError(system_);
}

}  // namespace hostfence
