#pragma once

#include <memory>
#include <mutex>

#include "device/gpu/runtime.h"

namespace hostfence::gpu {

// A driver's handle or memory, which is destroyed with its last owner.
using Owned = std::shared_ptr<void>;

// A driver's event, recorded once. Thread-safe.
//
// HIP's query of an event reads the stream that recorded it, even after that stream is destroyed
// (ROCm/clr 157). So an event keeps its stream alive until it is seen to have fired. From then on
// it remembers that, and holds nothing of the driver's.
class Event {
 public:
  // Records the event on `stream`.
  Event(std::shared_ptr<Runtime> runtime, Owned stream);
  ~Event() { destroy(); }
  Event(const Event&) = delete;
  Event& operator=(const Event&) = delete;

  bool hasFired();
  // Makes the later work of `stream` wait for the event.
  void holdUp(Handle stream);

 private:
  void destroy() noexcept;

  const std::shared_ptr<Runtime> runtime_;
  std::mutex mutex_;
  Owned stream_;
  Handle handle_;  // An event that has fired gives up its handle.
};

}  // namespace hostfence::gpu
