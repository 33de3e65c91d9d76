#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <mutex>
#include <optional>

#include "core/access.h"

namespace hostfence {

enum class Protection : uint8_t { NoAccess, ReadOnly, ReadWrite };

uint64_t pageSize();
uint64_t physicalMemory();

// Set while a thread runs a user's kernel, whose accesses are the device's at whatever address.
inline constinit thread_local bool isRunningKernel = false;

// Zeroed pages that hostfence allocated. Trappable ones are mapped twice: the host's addresses
// can then be protected while the device, and any driver, uses addresses that never change.
class Mapping {
 public:
  // Told the offset of an access to a protected page, and its mode where the processor reports
  // one. Runs in the faulting thread's signal handler, and must make that page accessible.
  using FaultListener = std::function<void(uint64_t offset, std::optional<Mode> mode)>;

  // Throws std::bad_alloc. Past a limit on their number, a mapping is not made trappable.
  Mapping(uint64_t size, bool trappable);
  ~Mapping();
  Mapping(const Mapping&) = delete;
  Mapping& operator=(const Mapping&) = delete;

  std::byte* host() const { return host_; }
  std::byte* device() const { return device_; }
  uint64_t size() const { return size_; }
  bool trappable() const { return host_ != device_; }
  Range pages() const { return {0, roundUp(size_ == 0 ? 1 : size_, pageSize())}; }

  // Halves the cost of first touching it. Not for pages that a driver maps: the kernel may move
  // them later, which stalls a GPU.
  void preferLargePages();
  // Fails when the system has no room to track one more protected run.
  bool protect(Range pages, Protection protection);
  void setFaultListener(FaultListener listener);
  void notifyFault(uint64_t offset, std::optional<Mode> mode);

 private:
  std::byte* host_ = nullptr;
  std::byte* device_ = nullptr;
  uint64_t size_;
  std::mutex listenerMutex_;
  FaultListener listener_;
};

}  // namespace hostfence
