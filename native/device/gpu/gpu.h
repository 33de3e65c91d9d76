#pragma once

#include <chrono>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "device/gpu/event.h"
#include "device/gpu/reaper.h"
#include "device/gpu/runtime.h"

namespace hostfence::gpu {

// The state that one opened GPU's streams, fences and modules share. Only the runtime and
// `throwIfFailed` may be used by more than one thread.
class Gpu {
 public:
  Gpu(std::shared_ptr<Runtime> runtime, std::chrono::milliseconds timeout);

  Runtime& runtime() const { return *runtime_; }
  std::chrono::milliseconds timeout() const { return timeout_; }

  Owned own(Resource resource, Handle handle, const std::shared_ptr<Event>& notBefore = nullptr);
  // Runs `release` on another thread, once `event` has fired or the device is lost.
  void releaseAfter(const std::shared_ptr<Event>& event, std::function<void()> release);

  std::shared_ptr<Event> recordEvent(const Owned& stream) const;
  // Zeroed. Device memory is zeroed asynchronously: work must first wait for `lastZeroing`.
  Owned allocate(MemoryKind kind, uint64_t size);
  const std::shared_ptr<Event>& lastZeroing() const { return lastZeroing_; }

  // Returns the tag that a kernel of this name adds to the number of its failing item.
  kernels::Index tagFor(const std::string& kernel);
  void launch(Handle stream, const Launch& launch);
  // The launches as one executable, or null if now is a bad moment.
  Owned capture(const std::vector<Launch>& launches);
  // A kernel's failure is sticky and belongs to the whole device, like a GPU's own errors.
  void throwIfFailed() const;

 private:
  void* allocateNow(MemoryKind kind, uint64_t size);

  std::shared_ptr<Runtime> runtime_;
  std::chrono::milliseconds timeout_;
  std::shared_ptr<Reaper> reaper_ = std::make_shared<Reaper>();
  Owned zeroingStream_;
  Owned captureStream_;
  std::shared_ptr<Event> lastZeroing_;
  Owned failure_;  // One word of pinned memory.
  void* failureOnDevice_;
  mutable std::mutex namesMutex_;
  std::vector<std::string> kernelNames_;
};

}  // namespace hostfence::gpu
