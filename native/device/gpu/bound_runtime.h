#pragma once

#include <array>

#include "device/gpu/runtime.h"

// The HIP and CUDA bindings share this way to call a function and to turn its result into an error.
namespace hostfence::gpu {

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

class BoundRuntime : public Runtime {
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

  bool query(const EntryPoint<Handle>& entry, Handle event) const {
    enter();
    const int code = entry.function(event);
    if (code != kNotReady) require(entry.name, code);
    return code == kSuccess;
  }

  MemoryInfo memoryBy(const EntryPoint<size_t*, size_t*>& entry) const {
    size_t free = 0;
    size_t total = 0;
    call(entry, &free, &total);
    return {free, total};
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
};

}  // namespace hostfence::gpu
