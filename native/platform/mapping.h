#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "base/mode.h"
#include "base/range_set.h"
#include "platform/fork.h"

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
  // An access of the host's that no call declared.
  struct Hit {
    Range bytes;                       // A fault tells only of its first byte.
    std::optional<Mode> mode;          // Nothing where the processor does not say.
    bool canStep = false;              // Whether `Passage::Step` is on offer.
    const char* systemCall = nullptr;  // The function that made it, if it was no fault.
  };

  // How an instruction that has faulted gets to go on.
  enum class Passage : uint8_t {
    Open,   // The listener has made its page accessible.
    Step,   // The page is opened for that one instruction.
    Force,  // The listener has failed, so the page is to be opened whatever it believes.
  };

  // Runs on the thread that made the access, for a fault in its signal handler. It must not throw.
  using Listener = std::function<Passage(const Hit& hit)>;

  // Throws std::bad_alloc. Past a limit on their number, or with no descriptor to be had, a mapping
  // is not made trappable.
  Mapping(uint64_t size, bool trappable);
  ~Mapping();
  Mapping(const Mapping&) = delete;
  Mapping& operator=(const Mapping&) = delete;

  std::byte* host() const { return host_; }
  std::byte* device() const { return device_; }
  uint64_t size() const { return size_; }
  bool trappable() const { return host_ != device_; }
  // Each address at which the bytes start: the host's, and the device's if that is another.
  std::vector<uintptr_t> bases() const {
    const auto host = reinterpret_cast<uintptr_t>(host_);
    return trappable() ? std::vector{host, reinterpret_cast<uintptr_t>(device_)}
                       : std::vector{host};
  }
  Range pages() const { return {0, roundUp(size_ == 0 ? 1 : size_, pageSize())}; }

  // Halves the cost of first touching it. Not for pages that a driver maps: the kernel may move
  // them later, which stalls a GPU.
  void preferLargePages();
  // Fails when the system has no room to track one more protected run.
  bool protect(Range pages, Protection protection);
  // Both leave what `protect` was told as it is: one opens a page, and one protects it again.
  void liftPage(uint64_t offset);
  void restorePage(uint64_t offset);
  void setListener(Listener listener);
  Passage notify(const Hit& hit);

  // Trappable pages are shared memory, which a forked child would share with its parent. Those that
  // are mapped after this call are copied at each fork. Node forks only to start another program,
  // and is spared that.
  static void copyAtForks();

 private:
  bool mapTwice();
  void copyForChild();
  void takeCopyInChild();

  std::byte* host_ = nullptr;
  std::byte* device_ = nullptr;
  uint64_t size_;
  Mutex mutex_;
  std::shared_ptr<const Listener> listener_;
  std::vector<Protection> protections_;  // Of each page, if it is trappable.
  std::byte* childsCopy_ = nullptr;      // This copy exists only during a fork.
  std::optional<ForkWatch> forkWatch_;
};

}  // namespace hostfence
