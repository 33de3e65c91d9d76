#pragma once

#include <array>
#include <memory>
#include <string>
#include <vector>

#include "device/device.h"

namespace hostfence::gpu {

using Handle = void*;

enum class Resource : uint8_t { PinnedMemory, DeviceMemory, Stream, Event, Module, Executable };

// The result codes that hostfence tells apart. HIP and CUDA number them alike.
inline constexpr int kSuccess = 0;
inline constexpr int kOutOfMemory = 2;
inline constexpr int kNotReady = 600;

// A runtime's function, with its name for error messages.
template <typename... Parameters>
struct EntryPoint {
  const char* name;
  int (*function)(Parameters...);
};

// Declares a member, bound from the member `library_`, for one row of a list of functions.
#define HOSTFENCE_ENTRY_POINT(name, ...) \
  const EntryPoint<__VA_ARGS__> name##_{ \
      #name, reinterpret_cast<int (*)(__VA_ARGS__)>(library_.symbol(#name))};

// The functions that HIP and CUDA have alike but for their names.
struct CommonCalls {
  EntryPoint<size_t*, size_t*> memory;
  EntryPoint<Handle, Handle> record;
  EntryPoint<Handle> query;
  EntryPoint<Handle, Handle, unsigned> waitOnStream;
  EntryPoint<Handle*, const void*> loadModule;
  EntryPoint<Handle*, Handle, const char*> findFunction;
  EntryPoint<Handle, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, Handle,
             void**, void**>
      launch;
  EntryPoint<Handle, Handle*> endCapture;
  EntryPoint<Handle*, Handle, unsigned long long> instantiate;
  EntryPoint<Handle> destroyGraph;
  EntryPoint<Handle, Handle> launchCaptured;
};

// One GPU of HIP or CUDA, cut down to calls whose ordering both vendors promise: explicit
// non-blocking streams, events, and asynchronous work on pinned or device memory. There is no null
// stream, no pageable copy and no blocking call, so nothing orders work behind the checker's back.
//
// Any thread may call. A runtime's error throws DeviceError with the call and the code.
class Runtime {
 public:
  virtual ~Runtime() = default;
  const DeviceInfo& info() const { return info_; }
  MemoryInfo memory() const {
    size_t free = 0;
    size_t total = 0;
    call(common_.memory, &free, &total);
    return {free, total};
  }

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
  void record(Handle event, Handle stream) { call(common_.record, event, stream); }
  bool hasFired(Handle event) {
    enter();
    const int code = common_.query.function(event);
    if (code != kNotReady) require(common_.query.name, code);
    return code == kSuccess;
  }
  void waitOnStream(Handle stream, Handle event) { call(common_.waitOnStream, stream, event, 0U); }

  Handle loadModule(const std::string& image) { return create(common_.loadModule, image.c_str()); }
  Handle findFunction(Handle module, const std::string& name) {
    return create(common_.findFunction, module, name.c_str());
  }
  void launch(Handle stream, Handle function, unsigned blocks, unsigned threads, void* parameter) {
    call(common_.launch, function, blocks, 1U, 1U, threads, 1U, 1U, 0U, stream, &parameter,
         nullptr);
  }

  virtual void beginCapture(Handle stream) = 0;
  // Returns the executable.
  Handle endCapture(Handle stream) {
    Handle graph = nullptr;
    call(common_.endCapture, stream, &graph);
    const std::shared_ptr<void> owner(graph, common_.destroyGraph.function);
    return create(common_.instantiate, graph, 0ULL);
  }
  void launchCaptured(Handle stream, Handle executable) {
    call(common_.launchCaptured, executable, stream);
  }

  // May block until the whole device is idle, or may not wait at all. A failure is dropped: there
  // is no caller left to tell, and the next wait reports a lost device.
  virtual void destroy(Resource resource, Handle handle) noexcept = 0;

 protected:
  // Makes this GPU the thread's current one. Needed before every call, because waits run on any
  // thread of a pool and other code in the process may choose another GPU.
  virtual void enter() const = 0;
  // Returns null for a code that has no name.
  virtual const char* nameOfCode(int code) const = 0;

  void require(const char* call, int code) const {
    if (code == kSuccess) return;
    const char* name = nameOfCode(code);
    const auto kind =
        code == kOutOfMemory ? DeviceError::Kind::OutOfMemory : DeviceError::Kind::Failed;
    throw DeviceError(std::string(call) + " failed: " + (name ? name : "an unknown error") + " (" +
                          std::to_string(code) + ")",
                      kind, call, code);
  }

  // Makes a call that needs no current GPU.
  template <typename Entry, typename... Arguments>
  void check(const Entry& entry, Arguments... arguments) const {
    require(entry.name, entry.function(arguments...));
  }

  template <typename Entry, typename... Arguments>
  void call(const Entry& entry, Arguments... arguments) const {
    enter();
    check(entry, arguments...);
  }

  // Makes a call whose first parameter receives its result.
  template <typename Created = Handle, typename Entry, typename... Arguments>
  Created create(const Entry& entry, Arguments... arguments) const {
    Created created{};
    call(entry, &created, arguments...);
    return created;
  }

  // The address is empty for a GPU that is on no PCI bus.
  static std::string pciBy(const EntryPoint<char*, int, int>& entry, int device) {
    std::array<char, 64> address{};
    const int code = entry.function(address.data(), static_cast<int>(address.size() - 1), device);
    return code == kSuccess ? address.data() : "";
  }

  static void requireOrdinal(int ordinal, int count) {
    if (ordinal < count) return;
    throw DeviceError("the runtime has " + std::to_string(count) +
                      (count == 1 ? " device" : " devices"));
  }

  CommonCalls common_{};
  DeviceInfo info_;
};

// Opening a runtime loads the first of `libraries` that exists.
std::shared_ptr<Runtime> openHip(int ordinal, const std::vector<std::string>& libraries);
std::shared_ptr<Runtime> openCuda(int ordinal, const std::vector<std::string>& libraries);

}  // namespace hostfence::gpu
