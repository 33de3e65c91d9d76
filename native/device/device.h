#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include "core/mapping.h"
#include "device/kernels.h"

// What every device offers. Nothing here checks for races: that is the caller's layer.
namespace hostfence {

// The device failed, or work on it did. Lack of memory is std::bad_alloc.
class DeviceError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

enum class MemoryKind : uint8_t {
  Host,    // Pageable. The device can copy it, but not compute on it.
  Pinned,  // Host memory that the device can also address.
  Device,
};

// Queued work shares ownership of its memory, so an early free can race but cannot crash.
class Allocation {
 public:
  virtual ~Allocation() = default;
  virtual uint64_t size() const = 0;
  virtual std::byte* deviceAddress() const = 0;
  // Null for memory that the host cannot see.
  virtual std::shared_ptr<Mapping> hostMapping() const = 0;
};

struct Location {
  std::shared_ptr<Allocation> memory;
  uint64_t offset = 0;

  std::byte* deviceAddress() const { return memory->deviceAddress() + offset; }
};

struct Launch {
  std::string kernel;
  kernels::Args args{};
  uint64_t items = 0;
};

// Launches with their addresses fixed, to be submitted any number of times. It does not keep
// that memory alive; each submit does.
struct Program {
  std::vector<Launch> launches;
  std::vector<std::weak_ptr<Allocation>> memory;

  // Throws std::invalid_argument if some of it is gone.
  std::vector<std::shared_ptr<Allocation>> holdMemory() const;
};

// A point in a stream. It is recorded once, so a wait can never bind to a later recording.
class Fence {
 public:
  virtual ~Fence() = default;
  // Whether a poll succeeds. Follow success with `wait`: on the virtual device, the work may only
  // now have started.
  virtual bool poll() = 0;
  // Announces a wait without blocking, so that the wait itself can happen on another thread.
  // Returns whether the point has been reached already.
  virtual bool demand() = 0;
  // Blocks. Throws DeviceError if work before the fence failed.
  virtual void wait() = 0;
};

// None of these waits. The memory that they name is in use until a later fence is waited for.
class Stream {
 public:
  virtual ~Stream() = default;
  virtual void launch(const std::shared_ptr<const Program>& program) = 0;
  virtual void copy(Location from, Location to, uint64_t size) = 0;
  virtual std::shared_ptr<Fence> record() = 0;
  // `fence` must come from the same device.
  virtual void wait(const std::shared_ptr<Fence>& fence) = 0;
};

class Device {
 public:
  virtual ~Device() = default;
  // The memory starts zeroed. `trappable` asks for the second mapping that the trap guard needs.
  virtual std::shared_ptr<Allocation> allocate(MemoryKind kind, uint64_t size, bool trappable) = 0;
  virtual std::shared_ptr<Stream> createStream() = 0;
};

}  // namespace hostfence
