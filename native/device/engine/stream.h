#pragma once

#include <functional>
#include <memory>
#include <stdexcept>
#include <utility>

#include "device/device.h"
#include "device/engine/engine.h"

// The virtual device's stream and event. Node, the C library, ggml and the stand-in runtimes each
// have a thin front on these.
namespace hostfence {

class VirtualFence final : public Fence {
 public:
  explicit VirtualFence(std::shared_ptr<Engine> engine) : engine_(std::move(engine)) {}

  bool poll() override { return engine_->poll(*signal_); }
  bool demand() override { return engine_->demand(*signal_); }
  // Unlike a poll, this lets nothing run.
  bool isReleased() const { return engine_->isReleased(*signal_); }
  void runEarly() { engine_->runEarly(*signal_); }
  void wait() override {
    const std::string failure = engine_->wait(*signal_);
    if (!failure.empty()) throw DeviceError(failure);
  }

 private:
  friend class VirtualStream;

  std::shared_ptr<Engine> engine_;
  std::shared_ptr<Engine::Signal> signal_ = std::make_shared<Engine::Signal>();
};

class VirtualStream {
 public:
  explicit VirtualStream(std::shared_ptr<Engine> engine) : engine_(std::move(engine)) {}

  // Queues any function as device work. It must use device addresses only, and own what it uses.
  void enqueue(std::function<void()> work) {
    engine_->submit(queue_, {std::move(work), nullptr, nullptr});
  }

  std::shared_ptr<VirtualFence> record() {
    auto fence = std::make_shared<VirtualFence>(engine_);
    engine_->submit(queue_, {nullptr, nullptr, fence->signal_});
    return fence;
  }

  void wait(const Fence& fence) {
    const auto* own = dynamic_cast<const VirtualFence*>(&fence);
    if (!own || own->engine_ != engine_) throw std::invalid_argument("a fence of another device");
    engine_->submit(queue_, {nullptr, own->signal_, nullptr});
  }

  void synchronize() { record()->wait(); }
  const std::shared_ptr<Engine>& engine() const { return engine_; }

 private:
  std::shared_ptr<Engine> engine_;
  std::shared_ptr<Engine::Queue> queue_ = std::make_shared<Engine::Queue>();
};

// An event as runtimes have it: it can be recorded again, and a wait binds to the recording that is
// the latest when the wait is made. Before the first recording, every wait passes. Thread-safe.
class VirtualEvent {
 public:
  void record(VirtualStream& stream) {
    const std::lock_guard lock(mutex_);
    latest_ = stream.record();
  }

  // Returns null before the first recording.
  std::shared_ptr<VirtualFence> latest() const {
    const std::lock_guard lock(mutex_);
    return latest_;
  }

  void makeWait(VirtualStream& stream) const {
    if (const auto fence = latest()) stream.wait(*fence);
  }

  void synchronize() const {
    if (const auto fence = latest()) fence->wait();
  }

  // Returns whether the event has been reached.
  bool query() const {
    const auto fence = latest();
    if (fence && !fence->poll()) return false;
    if (fence) fence->wait();
    return true;
  }

 private:
  mutable Mutex mutex_;
  std::shared_ptr<VirtualFence> latest_;
};

}  // namespace hostfence
