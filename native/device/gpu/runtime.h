#pragma once

#include <memory>
#include <string>
#include <vector>

#include "device/device.h"

namespace hostfence::gpu {

using Handle = void*;

enum class Resource : uint8_t { PinnedMemory, DeviceMemory, Stream, Event, Module, Executable };

// One GPU of HIP or CUDA, cut down to calls whose ordering both vendors promise: explicit
// non-blocking streams, events, and asynchronous work on pinned or device memory. There is no null
// stream, no pageable copy and no blocking call, so nothing orders work behind the checker's back.
//
// Any thread may call. A driver's error throws DeviceError with the call and the code.
class Runtime {
 public:
  virtual ~Runtime() = default;
  virtual const DeviceInfo& info() const = 0;
  virtual MemoryInfo memory() const = 0;

  // Pinned memory serves every GPU of the runtime. It is coherent: a GPU's writes are visible once
  // a later event has fired.
  virtual void* allocatePinned(uint64_t size) = 0;
  virtual void* deviceAddressOf(void* pinned) = 0;
  virtual void* allocateDevice(uint64_t size) = 0;
  virtual void* allocateManaged(uint64_t size) = 0;

  virtual Handle createStream() = 0;
  // At least one side is device memory, and the two do not overlap.
  virtual void copy(Handle stream, void* to, const void* from, uint64_t size) = 0;
  virtual void zero(Handle stream, void* memory, uint64_t size) = 0;

  // Record an event once only: HIP's header calls recording a pending event again undefined.
  virtual Handle createEvent() = 0;
  virtual void record(Handle event, Handle stream) = 0;
  virtual bool hasFired(Handle event) = 0;
  virtual void waitOnStream(Handle stream, Handle event) = 0;

  virtual Handle loadModule(const std::string& image) = 0;
  virtual Handle findFunction(Handle module, const std::string& name) = 0;
  virtual void launch(Handle stream, Handle function, unsigned blocks, unsigned threads,
                      void* parameter) = 0;

  virtual void beginCapture(Handle stream) = 0;
  // Returns the executable.
  virtual Handle endCapture(Handle stream) = 0;
  virtual void launchCaptured(Handle stream, Handle executable) = 0;

  // May block until the whole device is idle, or may not wait at all. A failure is dropped: there
  // is no caller left to tell, and the next wait reports a lost device.
  virtual void destroy(Resource resource, Handle handle) noexcept = 0;
};

// Opening a runtime loads the first of `libraries` that exists.
std::shared_ptr<Runtime> openHip(int ordinal, const std::vector<std::string>& libraries);
std::shared_ptr<Runtime> openCuda(int ordinal, const std::vector<std::string>& libraries);

}  // namespace hostfence::gpu
