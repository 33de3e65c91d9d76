#include "platform/mapping.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <new>
#include <utility>

#include "platform/fault_routes.h"
#include "platform/file.h"
#include "platform/linux/system_calls.h"

namespace hostfence {
namespace {

// Linux allows a process 65,530 areas by default, and programs abort when they cannot map one.
// Plain pages merge into shared areas, while a trappable mapping takes two, and more once
// protected.
constexpr int kMostTrappable = 8192;
constinit std::atomic<int> trappableCount{0};
constinit std::atomic<bool> copiesAtForks{false};

int flagsFor(Protection protection) {
  if (protection == Protection::NoAccess) return PROT_NONE;
  return protection == Protection::ReadOnly ? PROT_READ : PROT_READ | PROT_WRITE;
}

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
  if (!trappable || trappableCount >= kMostTrappable || !mapTwice()) {
    host_ = device_ = mapPages(pages().end, MAP_PRIVATE | MAP_ANONYMOUS, -1);
    if (!host_) throw std::bad_alloc();
  }
}

bool Mapping::mapTwice() {
  const uint64_t bytes = pages().end;
  const ForkHold hold;  // A fork must not find the mapping half made.
  protections_.assign(bytes / pageSize(), Protection::ReadWrite);
  if (copiesAtForks) {
    const auto dropCopy = [this] {
      if (childsCopy_) munmap(std::exchange(childsCopy_, nullptr), pages().end);
    };
    forkWatch_.emplace(
        ForkWatch::Steps{[this] { copyForChild(); }, dropCopy, [this] { takeCopyInChild(); }});
  }
  const File file(memfd_create("hostfence", MFD_CLOEXEC));
  if (file && file.resize(bytes)) device_ = mapPages(bytes, MAP_SHARED, file.descriptor());
  if (device_) host_ = mapPages(bytes, MAP_SHARED, file.descriptor());
  if (!host_) {
    if (device_) munmap(device_, bytes);
    forkWatch_.reset();
    return false;
  }
  static constinit std::atomic<bool> isOffered{false};
  if (!isOffered) offerToSystemCalls();
  isOffered = true;
  routeFaults(*this);
  ++trappableCount;
  return true;
}

Mapping::~Mapping() {
  forkWatch_.reset();
  if (trappable()) {
    --trappableCount;
    unrouteFaults(*this);
    munmap(host_, pages().end);
  }
  munmap(device_, pages().end);
}

void Mapping::copyAtForks() { copiesAtForks = true; }

// The copy is made before the fork, because the parent may change the pages as soon as that
// returns. With no memory for one, the child shares the parent's.
void Mapping::copyForChild() {
  childsCopy_ = mapPages(pages().end, MAP_SHARED | MAP_ANONYMOUS, -1);
  if (childsCopy_) std::memcpy(childsCopy_, device_, size_);
}

void Mapping::takeCopyInChild() {
  if (!childsCopy_) return;
  const uint64_t bytes = pages().end;
  // With an old size of zero, this maps the same shared pages a second time.
  mremap(childsCopy_, 0, bytes, MREMAP_MAYMOVE | MREMAP_FIXED, host_);
  mremap(std::exchange(childsCopy_, nullptr), bytes, bytes, MREMAP_MAYMOVE | MREMAP_FIXED, device_);
  for (auto run = protections_.begin(); run != protections_.end();) {
    const Protection protection = *run;
    const auto end =
        std::find_if(run, protections_.end(), [&](auto next) { return next != protection; });
    mprotect(host_ + static_cast<uint64_t>(run - protections_.begin()) * pageSize(),
             static_cast<uint64_t>(end - run) * pageSize(), flagsFor(protection));
    run = end;
  }
}

void Mapping::preferLargePages() {
  constexpr uint64_t kLargePage = uint64_t{2} << 20;
  // A smaller one could not use any, and would no longer share an area with its neighbours.
  if (size_ >= kLargePage) madvise(device_, pages().end, MADV_HUGEPAGE);
}

bool Mapping::protect(Range pages, Protection protection) {
  if (protection != Protection::ReadWrite) ensureFaultHandler();
  const std::lock_guard lock(mutex_);
  std::fill_n(&protections_[pages.begin / pageSize()], pages.size() / pageSize(), protection);
  return mprotect(host_ + pages.begin, pages.size(), flagsFor(protection)) == 0;
}

void Mapping::liftPage(uint64_t offset) {
  const uint64_t page = offset / pageSize();
  if (mprotect(host_ + page * pageSize(), pageSize(), PROT_READ | PROT_WRITE) == 0) return;
  // Opening one page splits its run, which the system may refuse. Opening all of them joins runs.
  mprotect(host_, pages().end, PROT_READ | PROT_WRITE);
}

void Mapping::restorePage(uint64_t offset) {
  const uint64_t page = offset / pageSize();
  const std::lock_guard lock(mutex_);
  mprotect(host_ + page * pageSize(), pageSize(), flagsFor(protections_[page]));
}

}  // namespace hostfence
