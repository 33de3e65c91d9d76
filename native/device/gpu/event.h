#pragma once

#include <memory>
#include <mutex>
#include <utility>

#include "device/gpu/runtime.h"

namespace hostfence::gpu {

// A runtime's handle or memory, which is destroyed with its last owner.
using Owned = std::shared_ptr<void>;

// A runtime's event, recorded once. Thread-safe.
//
// HIP's query of an event reads the stream that recorded it, even after that stream is destroyed
// (ROCm/clr 157). So an event keeps its stream alive until it is seen to have fired. From then on
// it remembers that, and holds nothing of the runtime's.
class Event {
 public:
  // Records the event on `stream`.
  Event(std::shared_ptr<Runtime> runtime, Owned stream)
      : runtime_(std::move(runtime)), stream_(std::move(stream)), handle_(runtime_->createEvent()) {
    try {
      runtime_->record(handle_, stream_.get());
    } catch (const DeviceError&) {
      destroy();
      throw;
    }
  }
  ~Event() { destroy(); }
  Event(const Event&) = delete;
  Event& operator=(const Event&) = delete;

  bool hasFired() {
    const std::lock_guard lock(mutex_);
    if (handle_ && runtime_->hasFired(handle_)) destroy();
    return handle_ == nullptr;
  }
  // Makes the later work of `stream` wait for the event.
  void holdUp(Handle stream) {
    const std::lock_guard lock(mutex_);
    if (handle_) runtime_->waitOnStream(stream, handle_);
  }

 private:
  // Destroying an event never waits, so it needs no reaper.
  void destroy() noexcept {
    if (handle_) runtime_->destroy(Resource::Event, std::exchange(handle_, nullptr));
    stream_ = nullptr;
  }

  const std::shared_ptr<Runtime> runtime_;
  std::mutex mutex_;
  Owned stream_;
  Handle handle_;  // An event that has fired gives up its handle.
};

}  // namespace hostfence::gpu
