#include "platform/windows/imports.h"

#include "platform/fork.h"
#include "platform/windows/image.h"

namespace hostfence {
namespace {

// A policy of the process may forbid this, and the calls then pass hostfence by.
void overwrite(void** slot, void* address) {
  // Two threads must not each restore the protection that the other has set.
  static constinit Mutex mutex;
  const std::lock_guard lock(mutex);
  MEMORY_BASIC_INFORMATION page{};
  VirtualQuery(static_cast<void*>(slot), &page, sizeof page);
  // The page may have code too, which other threads are running.
  constexpr DWORD kRunnable = PAGE_EXECUTE_READ | PAGE_EXECUTE_READWRITE | PAGE_EXECUTE_WRITECOPY;
  const DWORD writable = (page.Protect & kRunnable) != 0 ? PAGE_EXECUTE_READWRITE : PAGE_READWRITE;
  DWORD before = 0;
  if (!VirtualProtect(static_cast<void*>(slot), sizeof *slot, writable, &before)) return;
  InterlockedExchangePointer(slot, address);
  VirtualProtect(static_cast<void*>(slot), sizeof *slot, before, &before);
}

void redirectIn(const Image& image, const Redirection& redirection) {
  for (const auto& library : image.table<IMAGE_IMPORT_DESCRIPTOR>(IMAGE_DIRECTORY_ENTRY_IMPORT)) {
    if (library.Name == 0) break;
    if (library.OriginalFirstThunk == 0) continue;  // The loader has written over its names.
    auto* slot = image.at<void*>(library.FirstThunk);
    for (auto* entry = image.at<const uint64_t>(library.OriginalFirstThunk); *entry != 0;
         ++entry, ++slot) {
      // Another thread may be loading the file, whose slots are not filled yet.
      if (IMAGE_SNAP_BY_ORDINAL64(*entry) || reinterpret_cast<uint64_t>(*slot) == *entry) continue;
      const char* name = image.at<const char>(*entry + offsetof(IMAGE_IMPORT_BY_NAME, Name));
      if (void* address = redirection(name, *slot)) overwrite(slot, address);
    }
  }
}

}  // namespace

void redirectImports(const Redirection& redirection) {
  for (HMODULE module : Image::all()) {
    if (const Image image(module); image && !image.isOwn()) redirectIn(image, redirection);
  }
}

}  // namespace hostfence
