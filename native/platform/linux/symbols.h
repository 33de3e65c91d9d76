#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "platform/frames.h"

// Names a running program's code addresses from its files.
//
// libbacktrace and cpptrace do the same, and neither fits. A user's build would have to download
// them: distributions package neither widely, and only GCC ships libbacktrace, for its own use.
// Both also parse debug information inside the program, where a large library costs it hundreds of
// megabytes and a parser's crash ends it. So names come from the symbol tables, which are simple,
// and lines from addr2line in a process of its own.
namespace hostfence {

// The linker's names of the functions at `offsets`. One that the file has no name for is empty.
std::vector<std::string> symbolsAt(const std::string& path, std::span<const uintptr_t> offsets);

struct SourceLine {
  std::string symbol;
  std::string place;  // A place has the form FILE:LINE.
};

// For each offset, the functions that are inlined there, innermost first, and last the one that
// holds them. Empty without debug information, or without addr2line.
std::map<uintptr_t, std::vector<SourceLine>> sourceLinesAt(const std::string& path,
                                                           std::span<const uintptr_t> offsets);

}  // namespace hostfence
