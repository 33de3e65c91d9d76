#include "platform/kept_file.h"

#include "platform/windows/handles.h"

namespace hostfence {

// No program closes handles that it does not know, so the file never has to be opened again.
KeptFile::~KeptFile() = default;
const File& KeptFile::file() { return file_; }
std::string KeptFile::absolutePathOf(const std::string& path) { return toUtf8(toSystemPath(path)); }

bool KeptFile::openAndLock(const std::string& path) {
  file_ = openFile(path, GENERIC_READ | GENERIC_WRITE, OPEN_ALWAYS);
  if (!file_) return false;
  isRegular_ = GetFileType(handleOf(file_)) == FILE_TYPE_DISK;
  // A lock keeps readers out too, so it is on a byte that no file has.
  OVERLAPPED place{};
  place.OffsetHigh = 1U << 30;
  constexpr DWORD kFlags = LOCKFILE_EXCLUSIVE_LOCK | LOCKFILE_FAIL_IMMEDIATELY;
  return !isRegular_ || LockFileEx(handleOf(file_), kFlags, 0, 1, 0, &place) ||
         GetLastError() != ERROR_LOCK_VIOLATION;
}

}  // namespace hostfence
