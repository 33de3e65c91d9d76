#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "device/error.h"
#include "device/kernel_support.h"
#include "platform/mapping.h"

// The interface of every device. Nothing here checks for races: that is the caller's layer.
namespace hostfence {

enum class MemoryKind : uint8_t {
  Host,    // Pageable. The device can copy it, but not compute on it.
  Pinned,  // Host memory that the device can also address.
  Device,
  Managed,  // Device memory that the driver may back with host RAM. The host does not touch it.
};

inline bool isOnHost(MemoryKind kind) {
  return kind == MemoryKind::Host || kind == MemoryKind::Pinned;
}

// Queued work shares ownership of its memory, so an early free can race but cannot crash.
class Allocation {
 public:
  virtual ~Allocation() = default;
  virtual uint64_t size() const = 0;
  // Never protected. For memory that the host can see, the host's processor can use it too.
  virtual std::byte* deviceAddress() const = 0;
  // Keeps the bytes mapped. Null for memory that the host cannot see.
  virtual std::shared_ptr<std::byte> hostAddress() const = 0;
  // Null also for a driver's memory, whose protection must never change: on AMD GPUs that stops
  // every queue of the process.
  virtual std::shared_ptr<Mapping> hostMapping() const { return nullptr; }
};

struct Location {
  std::shared_ptr<Allocation> memory;
  uint64_t offset = 0;

  std::byte* deviceAddress() const { return memory->deviceAddress() + offset; }
};

struct Kernel {
  std::string name;
  void* entry = nullptr;
  kernels::Index tag = 0;
  std::shared_ptr<void> code;  // Keeps `entry` loaded.
};

// A module is a set of compiled kernels.
class Module {
 public:
  virtual ~Module() = default;
  // Throws DeviceError if there is none of that name.
  virtual Kernel kernel(const std::string& name) = 0;
};

// Every device gives this message when an item returns kIndexOutOfRange.
inline std::string describeFailedItem(const std::string& kernel, uint64_t item) {
  return kernel + ": index " + std::to_string(item) + " is out of range";
}

struct Launch {
  Kernel kernel;
  kernels::Args args{};
  uint64_t items = 0;
};

// Launches with their addresses fixed, to be submitted any number of times. It does not keep
// that memory alive; each submit does.
struct Program {
  std::vector<Launch> launches;
  std::vector<std::weak_ptr<Allocation>> memory;
  // A GPU's captured graph. It lives and dies with these addresses, so it can replay no others.
  std::shared_ptr<void> captured;
  uint64_t submits = 0;

  // Throws std::invalid_argument if some of it is gone.
  std::vector<std::shared_ptr<Allocation>> holdMemory() const {
    std::vector<std::shared_ptr<Allocation>> held;
    held.reserve(memory.size());
    for (const auto& weak : memory) {
      if (!held.emplace_back(weak.lock()))
        throw std::invalid_argument("a program's buffer is freed");
    }
    return held;
  }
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
  // Blocks. Throws DeviceError if work before the fence failed, or is still not done in time.
  virtual void wait() = 0;
};

// No function of a stream waits. The memory that one names is in use until a later fence is waited
// for.
class Stream {
 public:
  virtual ~Stream() = default;
  virtual void launch(const std::shared_ptr<Program>& program) = 0;
  virtual void copy(Location from, Location to, uint64_t size) = 0;
  virtual std::shared_ptr<Fence> record() = 0;
  // `fence` must come from this device or a peer: one on the same engine, or of the same runtime.
  virtual void wait(const std::shared_ptr<Fence>& fence) = 0;
};

struct DeviceInfo {
  std::string name;  // In reports, such as ROCm0.
  std::string description;
  std::string architecture;  // Kernels are compiled for this architecture.
  std::string runtime;       // The text has the runtime's name and version.
  std::string library;       // The path of the runtime.
  bool integrated = false;
  std::string pci;  // A device on no PCI bus has no address.
};

// A device's own memory, as its runtime reports it.
struct MemoryInfo {
  uint64_t free = 0;
  uint64_t total = 0;
};

class Device {
 public:
  virtual ~Device() = default;
  virtual DeviceInfo info() const = 0;
  virtual MemoryInfo memory() const = 0;
  // A GPU takes a code object, a cubin or PTX. The virtual device takes the path of a shared
  // library, or nothing for the built-in kernels.
  virtual std::shared_ptr<Module> loadModule(const std::string& image) = 0;
  // The memory starts zeroed. `trappable` asks for the second mapping that the trap guard needs.
  virtual std::shared_ptr<Allocation> allocate(MemoryKind kind, uint64_t size, bool trappable) = 0;
  virtual std::shared_ptr<Stream> createStream() = 0;
};

}  // namespace hostfence
