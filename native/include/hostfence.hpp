// Owners for what hostfence.h creates and declares. That header has the rules; this one only pairs
// each beginning with its end. Nothing here throws: `status()` tells how a constructor fared.
#ifndef HOSTFENCE_HPP
#define HOSTFENCE_HPP

#include <initializer_list>
#include <utility>

#include "hostfence.h"

namespace hostfence {
inline namespace v1 {
namespace detail {

// Calls `End{}(context, handle)` once, if the call that began it succeeded.
template <typename Handle, typename End>
class Owner {
 public:
  Owner() = default;
  Owner(Owner&& other) noexcept { swap(other); }
  Owner& operator=(Owner&& other) noexcept {
    Owner(std::move(other)).swap(*this);
    return *this;
  }
  ~Owner() { reset(); }

  hostfence_status reset() noexcept {
    const bool owned = std::exchange(status_, HOSTFENCE_MISUSE) >= 0;
    const Handle handle = std::exchange(handle_, Handle{});
    return owned ? End{}(context_, handle) : HOSTFENCE_OK;
  }
  Handle get() const noexcept { return handle_; }
  hostfence_status status() const noexcept { return status_; }
  explicit operator bool() const noexcept { return status_ >= 0; }

 protected:
  Owner(hostfence_context* context, Handle handle) noexcept : context_(context), handle_(handle) {}

  hostfence_context* context_ = nullptr;
  Handle handle_{};
  hostfence_status status_ = HOSTFENCE_MISUSE;

 private:
  void swap(Owner& other) noexcept {
    std::swap(context_, other.context_);
    std::swap(handle_, other.handle_);
    std::swap(status_, other.status_);
  }
};

// A slot's ring and its stream, as a pair, and its memory.
struct SlotHandle : std::pair<hostfence_ring*, void*> {
  void* memory;
};

#define HOSTFENCE_END(Name, call)                                                \
  struct Name {                                                                  \
    template <typename Handle>                                                   \
    hostfence_status operator()([[maybe_unused]] hostfence_context* context,     \
                                [[maybe_unused]] Handle handle) const noexcept { \
      return call;                                                               \
    }                                                                            \
  }
HOSTFENCE_END(EndContext, hostfence_destroy(handle));
HOSTFENCE_END(EndBuffer, hostfence_declare_free(context, handle));
HOSTFENCE_END(EndMemory, hostfence_host_free(context, handle));
HOSTFENCE_END(EndStream, hostfence_close_stream(context, handle));
HOSTFENCE_END(EndEvent, hostfence_forget_event(context, handle));
HOSTFENCE_END(EndRing, hostfence_ring_destroy(handle));
HOSTFENCE_END(EndSlot, hostfence_ring_release_slot(handle.first, handle.memory, handle.second));
HOSTFENCE_END(EndVirtualDevice, hostfence_virtual_destroy(handle));
HOSTFENCE_END(EndVirtualStream, hostfence_virtual_stream_destroy(handle));
HOSTFENCE_END(EndVirtualEvent, hostfence_virtual_event_destroy(handle));
#undef HOSTFENCE_END

}  // namespace detail

inline hostfence_range reads(const void* address, size_t size, const char* label = "") noexcept {
  return {address, 0, size, HOSTFENCE_READ, label, 0, {}, {}};
}

inline hostfence_range writes(const void* address, size_t size, const char* label = "") noexcept {
  return {address, 0, size, HOSTFENCE_WRITE, label, 0, {}, {}};
}

// An independent context. It must outlive what is made with it.
class Context : public detail::Owner<hostfence_context*, detail::EndContext> {
 public:
  explicit Context(const char* options = nullptr, hostfence_on_finding callback = nullptr,
                   void* user = nullptr) noexcept {
    status_ = hostfence_create(options, callback, user, &handle_);
  }
};

// The declaration of memory of yours. End it before you free that.
class Buffer : public detail::Owner<const void*, detail::EndBuffer> {
 public:
  Buffer() = default;
  Buffer(hostfence_context* context, const void* base, size_t size, hostfence_memory memory,
         const char* name) noexcept
      : Owner(context, base) {
    status_ = hostfence_declare_buffer(context, base, size, memory, name);
  }
  hostfence_status guard(hostfence_guard kind) const noexcept {
    return hostfence_guard_buffer(context_, handle_, kind);
  }
};

class HostMemory : public detail::Owner<void*, detail::EndMemory> {
 public:
  HostMemory() = default;
  HostMemory(hostfence_context* context, size_t size, const char* name) noexcept
      : Owner(context, nullptr) {
    status_ = hostfence_host_alloc(context, size, name, &handle_);
  }
  hostfence_status guard(hostfence_guard kind) const noexcept {
    return hostfence_guard_buffer(context_, handle_, kind);
  }
};

// The declaration of a stream of yours.
class Stream : public detail::Owner<const void*, detail::EndStream> {
 public:
  Stream() = default;
  Stream(hostfence_context* context, const void* stream, const char* name) noexcept
      : Owner(context, stream) {
    status_ = hostfence_declare_stream(context, stream, name);
  }
  hostfence_status access(std::initializer_list<hostfence_range> ranges,
                          const char* op = "") const noexcept {
    return hostfence_access(context_, handle_, ranges.begin(), ranges.size(), op);
  }
  hostfence_status sync() const noexcept { return hostfence_sync(context_, handle_); }
};

// The declaration of an event of yours.
class Event : public detail::Owner<const void*, detail::EndEvent> {
 public:
  Event() = default;
  Event(hostfence_context* context, const void* event) noexcept : Owner(context, event) {
    status_ = HOSTFENCE_OK;
  }
  hostfence_status record(const Stream& stream) const noexcept {
    return hostfence_record(context_, handle_, stream.get());
  }
  hostfence_status wait(const Stream& on) const noexcept {
    return hostfence_wait(context_, on.get(), handle_);
  }
  hostfence_status sync() const noexcept {
    return hostfence_wait(context_, HOSTFENCE_HOST, handle_);
  }
};

class Ring : public detail::Owner<hostfence_ring*, detail::EndRing> {
 public:
  Ring() = default;
  Ring(hostfence_context* context, const hostfence_ring_callbacks& callbacks, void* user,
       const char* options = nullptr) noexcept {
    status_ = hostfence_ring_create(context, &callbacks, user, options, &handle_);
  }
};

// A slot of a ring. Its end releases it on `stream`, so submit the work that uses it first. A
// thread may have several at once.
class Slot : public detail::Owner<detail::SlotHandle, detail::EndSlot> {
 public:
  Slot(const Ring& ring, size_t size, void* stream) noexcept
      : Owner(nullptr, {{ring.get(), stream}, nullptr}) {
    status_ = hostfence_ring_acquire(ring.get(), size, &handle_.memory);
  }
  void* data() const noexcept { return handle_.memory; }
};

class VirtualDevice : public detail::Owner<hostfence_virtual_device*, detail::EndVirtualDevice> {
 public:
  explicit VirtualDevice(const char* options = nullptr) noexcept {
    status_ = hostfence_virtual_create(options, &handle_);
  }
};

class VirtualStream : public detail::Owner<hostfence_virtual_stream*, detail::EndVirtualStream> {
 public:
  explicit VirtualStream(const VirtualDevice& device) noexcept {
    status_ = hostfence_virtual_stream_create(device.get(), &handle_);
  }
};

class VirtualEvent : public detail::Owner<hostfence_virtual_event*, detail::EndVirtualEvent> {
 public:
  explicit VirtualEvent(const VirtualDevice& device) noexcept {
    status_ = hostfence_virtual_event_create(device.get(), &handle_);
  }
};

}  // namespace v1
}  // namespace hostfence

#endif
