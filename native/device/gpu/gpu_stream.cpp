#include "device/gpu/gpu_device.h"

#include <algorithm>
#include <thread>
#include <utility>

#include "device/gpu/backlog.h"
#include "device/gpu/gpu_allocation.h"

namespace hostfence::gpu {
namespace {

using namespace std::chrono_literals;

class GpuFence final : public Fence {
 public:
  GpuFence(std::shared_ptr<Gpu> gpu, std::shared_ptr<Event> event, std::shared_ptr<Backlog> backlog)
      : gpu_(std::move(gpu)),
        event_(std::move(event)),
        backlog_(std::move(backlog)),
        position_(backlog_->end()) {}

  bool poll() override { return event_->hasFired(); }
  bool demand() override { return poll(); }

  // A driver's own wait has no time limit, and a hung GPU would hold the process for ever.
  void wait() override {
    const auto start = std::chrono::steady_clock::now();
    while (!poll()) {
      const auto waited = std::chrono::steady_clock::now() - start;
      if (waited > gpu_->timeout()) {
        throw DeviceError("not done after " + std::to_string(gpu_->timeout().count()) + " ms",
                          DeviceError::Kind::TimedOut);
      }
      // Sleeping for a share of the time so far keeps the overshoot in proportion.
      if (waited < 200us) {
        std::this_thread::yield();
      } else {
        std::this_thread::sleep_for(std::min<std::chrono::nanoseconds>(waited / 32, 2ms));
      }
    }
    backlog_->releaseBefore(position_);
    gpu_->throwIfFailed();
  }

  Event& event() const { return *event_; }

  // A stream that waits for this fence holds the result until it gets past the wait. Releasing the
  // result therefore proves that the fence was reached.
  Owned reachedWhenReleased() const {
    return {nullptr, [event = event_, backlog = backlog_, position = position_](void*) {
              backlog->releaseBefore(position);
            }};
  }

 private:
  std::shared_ptr<Gpu> gpu_;
  std::shared_ptr<Event> event_;
  std::shared_ptr<Backlog> backlog_;
  uint64_t position_;
};

class GpuStream final : public Stream {
 public:
  explicit GpuStream(std::shared_ptr<Gpu> gpu)
      : gpu_(std::move(gpu)),
        stream_(gpu_->own(Resource::Stream, gpu_->runtime().createStream())) {}

  // NOLINTNEXTLINE(bugprone-exception-escape): the reaper always has an owner to share.
  ~GpuStream() override {
    std::shared_ptr<Event> last;
    try {
      last = gpu_->recordEvent(stream_);
    } catch (const DeviceError&) {
      last = nullptr;  // The device is lost, so nothing more will run.
    }
    gpu_->releaseAfter(last, [gpu = gpu_, stream = stream_, backlog = backlog_] {
      backlog->releaseBefore(backlog->end());
    });
  }

  void launch(const std::shared_ptr<Program>& program) override {
    for (auto& memory : program->holdMemory()) backlog_->hold(std::move(memory));
    backlog_->hold(program);
    waitForZeroing();
    // A capture pays only if the program comes again, which its second submit suggests.
    if (++program->submits > 1 && !program->captured && !program->launches.empty()) {
      program->captured = gpu_->capture(program->launches);
    }
    if (program->captured) {
      gpu_->runtime().launchCaptured(stream_.get(), program->captured.get());
    } else {
      for (const Launch& launch : program->launches) gpu_->launch(stream_.get(), launch);
    }
  }

  void copy(Location from, Location to, uint64_t size) override {
    if (size == 0) return;
    backlog_->hold(from.memory);
    backlog_->hold(to.memory);
    const bool hostToHost = from.memory->hostAddress() && to.memory->hostAddress();
    const bool overlaps =
        from.memory == to.memory &&
        Range{from.offset, from.offset + size}.overlaps({to.offset, to.offset + size});
    // Drivers block in the first case and leave the second undefined, so both go by way of the
    // device.
    const Owned detour =
        hostToHost || overlaps ? gpu_->allocate(MemoryKind::Device, size) : nullptr;
    waitForZeroing();
    Runtime& runtime = gpu_->runtime();
    for (const Location* side : {&from, &to}) {
      Event* zeroing = dynamic_cast<const GpuAllocation&>(*side->memory).zeroingFor(*gpu_);
      if (zeroing) zeroing->holdUp(stream_.get());
    }
    if (detour) {
      backlog_->hold(detour);
      runtime.copy(stream_.get(), detour.get(), from.deviceAddress(), size);
    }
    runtime.copy(stream_.get(), to.deviceAddress(), detour ? detour.get() : from.deviceAddress(),
                 size);
  }

  std::shared_ptr<Fence> record() override {
    return std::make_shared<GpuFence>(gpu_, gpu_->recordEvent(stream_), backlog_);
  }

  void wait(const std::shared_ptr<Fence>& fence) override {
    const auto* own = dynamic_cast<const GpuFence*>(fence.get());
    if (!own) throw std::invalid_argument("a fence of another device");
    own->event().holdUp(stream_.get());
    backlog_->hold(own->reachedWhenReleased());
  }

 private:
  void waitForZeroing() {
    if (gpu_->lastZeroing() == seenZeroing_) return;
    seenZeroing_ = gpu_->lastZeroing();
    seenZeroing_->holdUp(stream_.get());
  }

  std::shared_ptr<Gpu> gpu_;
  Owned stream_;
  std::shared_ptr<Event> seenZeroing_;
  std::shared_ptr<Backlog> backlog_ = std::make_shared<Backlog>();
};

}  // namespace

std::shared_ptr<Stream> createStream(std::shared_ptr<Gpu> gpu) {
  return std::make_shared<GpuStream>(std::move(gpu));
}

}  // namespace hostfence::gpu
