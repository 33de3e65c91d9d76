#include "platform/mapping.h"

#include <algorithm>
#include <new>

#include "platform/fault_routes.h"
#include "platform/windows/handles.h"

namespace hostfence {
namespace {

bool setProtection(std::byte* start, uint64_t bytes, Protection protection) {
  DWORD flags = PAGE_READWRITE;
  if (protection == Protection::NoAccess) flags = PAGE_NOACCESS;
  if (protection == Protection::ReadOnly) flags = PAGE_READONLY;
  DWORD before = 0;
  return VirtualProtect(start, bytes, flags, &before);
}

}  // namespace

uint64_t pageSize() { return 4096; }  // Windows has no other size on x64.

uint64_t physicalMemory() {
  MEMORYSTATUSEX status{};
  status.dwLength = sizeof status;
  GlobalMemoryStatusEx(&status);
  return status.ullTotalPhys;
}

Mapping::Mapping(uint64_t size, bool trappable) : size_(size) {
  // The paging file would grant more, and the machine would then do nothing but page.
  if (size > physicalMemory()) throw std::bad_alloc();
  if (trappable && mapTwice()) return;
  host_ = device_ = static_cast<std::byte*>(
      VirtualAlloc(nullptr, pages().end, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE));
  if (!host_) throw std::bad_alloc();
}

bool Mapping::mapTwice() {
  const uint64_t bytes = pages().end;
  protections_.assign(bytes / pageSize(), Protection::ReadWrite);
  const File section = owning(CreateFileMappingW(INVALID_HANDLE_VALUE, nullptr, PAGE_READWRITE,
                                                 bytes >> 32, static_cast<DWORD>(bytes), nullptr));
  const auto view = [&] {
    return static_cast<std::byte*>(MapViewOfFile(handleOf(section), FILE_MAP_WRITE, 0, 0, bytes));
  };
  if (section) device_ = view();
  if (device_) host_ = view();
  if (host_) routeFaults(*this);
  if (device_ && !host_) UnmapViewOfFile(device_);
  return host_ != nullptr;
}

Mapping::~Mapping() {
  if (trappable()) {
    unrouteFaults(*this);
    UnmapViewOfFile(host_);
    UnmapViewOfFile(device_);
  } else {
    VirtualFree(device_, 0, MEM_RELEASE);
  }
}

// Windows has no fork, and gives large pages only to a user with a special right.
void Mapping::copyAtForks() {}
void Mapping::preferLargePages() {}

bool Mapping::protect(Range pages, Protection protection) {
  if (protection != Protection::ReadWrite) ensureFaultHandler();
  const std::lock_guard lock(mutex_);
  std::fill_n(&protections_[pages.begin / pageSize()], pages.size() / pageSize(), protection);
  return setProtection(host_ + pages.begin, pages.size(), protection);
}

void Mapping::liftPage(uint64_t offset) { setProtection(host_ + offset, 1, Protection::ReadWrite); }

void Mapping::restorePage(uint64_t offset) {
  const std::lock_guard lock(mutex_);
  setProtection(host_ + offset, 1, protections_[offset / pageSize()]);
}

}  // namespace hostfence
