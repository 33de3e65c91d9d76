#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

namespace hostfence {

// What this process can still take of the host's RAM, under any limit of its container. It keeps
// back a twentieth, up to 1 GiB. src/memory/host-room.ts has the same rule for programs that have
// Node.
std::optional<uint64_t> roomOnHost();

// Whether the first or the last of these bytes is in a mapping of a file that is no library. The
// addresses need not be valid.
bool isInFileMapping(std::span<const std::byte> bytes);
// Takes the whole pages in `bytes` that only mirror their file out of the process. They come back
// when they are read, and the system reuses their memory before any other. Changed pages are left
// alone.
void letGoOfFilePages(std::span<const std::byte> bytes);

}  // namespace hostfence
