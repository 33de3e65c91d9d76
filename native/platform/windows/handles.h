#pragma once

#include <string>

#include "platform/file.h"
#include "platform/windows/system.h"

namespace hostfence {

// Only the low 32 bits of a handle count, so a File can own one of any kind.
inline HANDLE handleOf(const File& file) { return LongToHandle(file.descriptor()); }
inline File owning(HANDLE handle) { return File(handle ? HandleToLong(handle) : -1); }

// As on Linux, others may read, write, rename and remove the file meanwhile.
File openFile(const std::string& path, DWORD access, DWORD disposition);

}  // namespace hostfence
