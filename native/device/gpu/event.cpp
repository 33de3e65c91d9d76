#include "device/gpu/event.h"

#include <utility>

namespace hostfence::gpu {

Event::Event(std::shared_ptr<Runtime> runtime, Owned stream)
    : runtime_(std::move(runtime)), stream_(std::move(stream)), handle_(runtime_->createEvent()) {
  try {
    runtime_->record(handle_, stream_.get());
  } catch (const DeviceError&) {
    destroy();
    throw;
  }
}

bool Event::hasFired() {
  const std::lock_guard lock(mutex_);
  if (handle_ && runtime_->hasFired(handle_)) destroy();
  return handle_ == nullptr;
}

void Event::holdUp(Handle stream) {
  const std::lock_guard lock(mutex_);
  if (handle_) runtime_->waitOnStream(stream, handle_);
}

// Destroying an event never waits, so it needs no reaper.
void Event::destroy() noexcept {
  if (handle_) runtime_->destroy(Resource::Event, std::exchange(handle_, nullptr));
  stream_ = nullptr;
}

}  // namespace hostfence::gpu
