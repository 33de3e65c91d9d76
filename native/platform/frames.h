#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "platform/call.h"

// Naming code addresses. The names are cached here, and each system looks them up in its own way.
namespace hostfence {

using Frames = std::vector<std::string>;

Frames framesAt(std::span<const uintptr_t> addresses, Stack::Detail detail);

// The executable or a shared library.
struct CodeFile {
  std::string path;    // An address that is in no file has an empty path.
  uintptr_t bias = 0;  // An address less this is the one that the file itself gives.
};

CodeFile codeFileAt(uintptr_t address);

// Gives the frames at each offset of a file. Inlined code has several, and hostfence's own has
// none.
std::vector<Frames> framesIn(const std::string& path, std::span<const uintptr_t> offsets,
                             Stack::Detail detail);

}  // namespace hostfence
