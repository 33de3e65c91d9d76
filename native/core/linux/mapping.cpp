#include "core/mapping.h"

#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <new>
#include <utility>

#include "core/linux/faults.h"

namespace hostfence {
namespace {

// Linux allows a process 65,530 areas by default, and runtimes abort when they cannot map one.
// Plain pages merge into shared areas, while a trappable mapping takes two, and more once
// protected.
constexpr int kMostTrappable = 8192;
constinit std::atomic<int> trappableCount{0};

std::byte* mapPages(uint64_t bytes, int flags, int file) {
  void* address = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, flags, file, 0);
  return address == MAP_FAILED ? nullptr : static_cast<std::byte*>(address);
}

}  // namespace

uint64_t pageSize() { return static_cast<uint64_t>(getpagesize()); }

uint64_t physicalMemory() { return static_cast<uint64_t>(sysconf(_SC_PHYS_PAGES)) * pageSize(); }

Mapping::Mapping(uint64_t size, bool trappable) : size_(size) {
  // The kernel would grant a larger shared mapping, and kill the process for using it.
  if (size > physicalMemory()) throw std::bad_alloc();
  const uint64_t bytes = pages().end;
  if (!trappable || trappableCount >= kMostTrappable) {
    host_ = device_ = mapPages(bytes, MAP_PRIVATE | MAP_ANONYMOUS, -1);
    if (!host_) throw std::bad_alloc();
    return;
  }

  const int file = memfd_create("hostfence", MFD_CLOEXEC);
  if (file < 0) throw std::bad_alloc();
  if (ftruncate(file, static_cast<off_t>(bytes)) == 0) device_ = mapPages(bytes, MAP_SHARED, file);
  if (device_) host_ = mapPages(bytes, MAP_SHARED, file);
  close(file);
  if (!host_) {
    if (device_) munmap(device_, bytes);
    throw std::bad_alloc();
  }
  routeFaults(*this);
  ++trappableCount;
}

Mapping::~Mapping() {
  if (trappable()) {
    --trappableCount;
    unrouteFaults(*this);
    munmap(host_, pages().end);
  }
  munmap(device_, pages().end);
}

void Mapping::preferLargePages() {
  constexpr uint64_t kLargePage = uint64_t{2} << 20;
  // A smaller one could not use any, and would no longer share an area with its neighbours.
  if (size_ >= kLargePage) madvise(device_, pages().end, MADV_HUGEPAGE);
}

bool Mapping::protect(Range pages, Protection protection) {
  if (protection != Protection::ReadWrite) ensureFaultHandler();
  const int flags = protection == Protection::NoAccess   ? PROT_NONE
                    : protection == Protection::ReadOnly ? PROT_READ
                                                         : PROT_READ | PROT_WRITE;
  return mprotect(host_ + pages.begin, pages.size(), flags) == 0;
}

void Mapping::setFaultListener(FaultListener listener) {
  const std::lock_guard lock(listenerMutex_);
  listener_ = std::move(listener);
}

void Mapping::notifyFault(uint64_t offset, std::optional<Mode> mode) {
  std::unique_lock lock(listenerMutex_);
  const FaultListener listener = listener_;
  lock.unlock();
  if (listener) listener(offset, mode);
}

}  // namespace hostfence
