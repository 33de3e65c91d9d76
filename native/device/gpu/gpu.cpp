#include "device/gpu/gpu.h"

#include <algorithm>
#include <cstring>
#include <utility>

namespace hostfence::gpu {
namespace {

// A tensor has at most 2^48 elements, which leaves the bits above for the kernel's number.
constexpr int kItemBits = 48;
constexpr unsigned kThreadsPerBlock = 64;
constexpr uint64_t kMostBlocks = 65535;

std::function<bool()> firedOrLost(std::shared_ptr<Event> event) {
  return [event = std::move(event)] {
    try {
      return !event || event->hasFired();
    } catch (const DeviceError&) {
      return true;
    }
  };
}

}  // namespace

Gpu::Gpu(std::shared_ptr<Runtime> runtime, std::chrono::milliseconds timeout)
    : runtime_(std::move(runtime)),
      timeout_(timeout),
      zeroingStream_(own(Resource::Stream, runtime_->createStream())),
      captureStream_(own(Resource::Stream, runtime_->createStream())),
      failure_(allocate(MemoryKind::Pinned, sizeof(kernels::Index))),
      failureOnDevice_(runtime_->deviceAddressOf(failure_.get())) {}

Owned Gpu::own(Resource resource, Handle handle, const std::shared_ptr<Event>& notBefore) {
  return {handle, [resource, notBefore, runtime = runtime_, reaper = reaper_](Handle owned) {
            reaper->defer({firedOrLost(notBefore), [=] { runtime->destroy(resource, owned); }});
          }};
}

void Gpu::releaseAfter(const std::shared_ptr<Event>& event, std::function<void()> release) {
  reaper_->defer({firedOrLost(event), std::move(release)});
}

std::shared_ptr<Event> Gpu::recordEvent(const Owned& stream) const {
  return std::make_shared<Event>(runtime_, stream);
}

void* Gpu::allocateNow(MemoryKind kind, uint64_t size) {
  // Host buffers are pinned too: a pageable copy may block, and may read its source out of order.
  if (isOnHost(kind)) return runtime_->allocatePinned(size);
  return kind == MemoryKind::Managed ? runtime_->allocateManaged(size)
                                     : runtime_->allocateDevice(size);
}

Owned Gpu::allocate(MemoryKind kind, uint64_t size) {
  size = std::max<uint64_t>(size, 1);
  void* memory = nullptr;
  try {
    memory = allocateNow(kind, size);
  } catch (const DeviceError& error) {
    if (error.kind() != DeviceError::Kind::OutOfMemory) throw;
    // Memory that the caller has freed may still be with the reaper.
    reaper_->drain(std::min(timeout_, std::chrono::milliseconds(1000)));
    memory = allocateNow(kind, size);
  }
  if (isOnHost(kind)) return own(Resource::PinnedMemory, std::memset(memory, 0, size));

  try {
    runtime_->zero(zeroingStream_.get(), memory, size);
    lastZeroing_ = recordEvent(zeroingStream_);
  } catch (const DeviceError&) {
    own(Resource::DeviceMemory, memory);
    throw;
  }
  return own(Resource::DeviceMemory, memory, lastZeroing_);
}

kernels::Index Gpu::tagFor(const std::string& kernel) {
  const std::lock_guard lock(namesMutex_);
  auto found = std::find(kernelNames_.begin(), kernelNames_.end(), kernel);
  if (found == kernelNames_.end()) found = kernelNames_.insert(found, kernel);
  return static_cast<kernels::Index>(found - kernelNames_.begin() + 1) << kItemBits;
}

void Gpu::launch(Handle stream, const Launch& launch) {
  kernels::Dispatch dispatch{launch.args, static_cast<kernels::Index>(launch.items),
                             launch.kernel.tag, static_cast<kernels::Index*>(failureOnDevice_)};
  const uint64_t blocks =
      std::min(kMostBlocks, roundUp(launch.items, kThreadsPerBlock) / kThreadsPerBlock);
  runtime_->launch(stream, launch.kernel.entry, static_cast<unsigned>(blocks), kThreadsPerBlock,
                   &dispatch);
}

Owned Gpu::capture(const std::vector<Launch>& launches) {
  const auto paused = Reaper::tryToPause();
  if (!paused) return nullptr;
  Handle stream = captureStream_.get();
  runtime_->beginCapture(stream);
  try {
    for (const Launch& each : launches) launch(stream, each);
  } catch (const DeviceError&) {
    // The stream must leave capture. If that fails too, its error is as good a one to report.
    own(Resource::Executable, runtime_->endCapture(stream));
    throw;
  }
  return own(Resource::Executable, runtime_->endCapture(stream));
}

void Gpu::throwIfFailed() const {
  const auto word = static_cast<uint64_t>(*static_cast<volatile kernels::Index*>(failure_.get()));
  if (word == 0) return;
  const std::lock_guard lock(namesMutex_);
  const uint64_t item = word & ((uint64_t{1} << kItemBits) - 1);
  throw DeviceError(describeFailedItem(kernelNames_.at((word >> kItemBits) - 1), item));
}

}  // namespace hostfence::gpu
