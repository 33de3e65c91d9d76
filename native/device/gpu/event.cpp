#include "device/gpu/event.h"

#include <utility>

namespace hostfence::gpu {

Event::Event(std::shared_ptr<Driver> driver, Owned stream)
    : driver_(std::move(driver)), stream_(std::move(stream)), handle_(driver_->createEvent()) {
  try {
    driver_->record(handle_, stream_.get());
  } catch (const DeviceError&) {
    destroy();
    throw;
  }
}

bool Event::hasFired() {
  const std::lock_guard lock(mutex_);
  if (handle_ && driver_->hasFired(handle_)) destroy();
  return handle_ == nullptr;
}

void Event::holdUp(Handle stream) {
  const std::lock_guard lock(mutex_);
  if (handle_) driver_->waitOnStream(stream, handle_);
}

// Destroying an event never waits, so it needs no reaper.
void Event::destroy() noexcept {
  if (handle_) driver_->destroy(Resource::Event, std::exchange(handle_, nullptr));
  stream_ = nullptr;
}

}  // namespace hostfence::gpu
