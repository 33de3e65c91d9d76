// The exported functions of the virtual device: its engine, with the manners of a driver.

#include <cstring>

#include "attach/capi/entry.h"
#include "attach/capi/host_memory.h"
#include "device/engine/stream.h"

namespace hostfence::capi {
namespace {

using Text = const char*;

constexpr size_t kMostArgumentBytes = size_t{1} << 20;

struct Event : VirtualEvent {
  explicit Event(std::shared_ptr<Engine> own) : engine(std::move(own)) {}

  std::shared_ptr<Engine> engine;
};

using Devices = Handles<hostfence_virtual_device, Engine>;
using Streams = Handles<hostfence_virtual_stream, VirtualStream>;
using Events = Handles<hostfence_virtual_event, Event>;

// A kernel that called its own device would wait for itself.
void refuseKernel() { require(!isRunningKernel, "a kernel must not call the virtual device"); }

template <typename Table, typename Handle>
auto usable(Handle* handle) {
  refuseKernel();
  return Table::at(handle);
}

template <typename Table, typename Handle>
void destroy(Text /*name*/, Handle* handle) {
  refuseKernel();
  if (handle) Table::take(handle);
}

void createDevice(Text /*name*/, Text options, hostfence_virtual_device** output) {
  hostfence_virtual_device*& device = cleared(output);
  device = Devices::add(std::make_shared<Engine>(optionsWith(options).timing));
}

template <typename Object, typename Handle>
void createOn(Text /*name*/, hostfence_virtual_device* device, Handle** output) {
  Handle*& handle = cleared(output);
  handle = Handles<Handle, Object>::add(std::make_shared<Object>(Devices::at(device)));
}

template <typename Work>
void enqueue(hostfence_virtual_stream* stream, Work work) {
  usable<Streams>(stream)->enqueue([work = std::move(work)] {
    isRunningKernel = true;  // The flag stays set, since this thread runs only kernels.
    try {
      work();
    } catch (const std::exception&) {
      throw;
    } catch (...) {
      throw std::runtime_error("a kernel threw");
    }
  });
}

void copy(Text /*name*/, hostfence_virtual_stream* stream, void* to, const void* from,
          size_t size) {
  require(size == 0 || (to && from), "an address is NULL");
  const HostMemory& memory = HostMemory::get();
  enqueue(stream, [target = memory.locate(to), source = memory.locate(from), size] {
    if (size != 0) std::memmove(target.get(), source.get(), size);
  });
}

void launch(Text /*name*/, hostfence_virtual_stream* stream, void (*kernel)(const void*),
            const void* arguments, size_t size) {
  require(kernel != nullptr, "the kernel is NULL");
  require(arguments || size == 0, "the arguments are NULL");
  require(size <= kMostArgumentBytes, "the arguments are larger than 1 MiB");
  const auto* bytes = static_cast<const std::byte*>(arguments);
  enqueue(stream, [kernel, kept = std::vector(bytes, bytes + size),
                   held = HostMemory::get().holdAll()] { kernel(kept.data()); });
}

auto onOneDevice(hostfence_virtual_stream* stream, hostfence_virtual_event* event) {
  std::pair both{usable<Streams>(stream), Events::at(event)};
  require(both.first->engine() == both.second->engine, "the event is of another device");
  return both;
}

void enqueueRecord(Text /*name*/, hostfence_virtual_event* event,
                   hostfence_virtual_stream* stream) {
  const auto [ownStream, ownEvent] = onOneDevice(stream, event);
  ownEvent->record(*ownStream);
}

void enqueueWait(Text /*name*/, hostfence_virtual_stream* stream, hostfence_virtual_event* event) {
  const auto [ownStream, ownEvent] = onOneDevice(stream, event);
  ownEvent->makeWait(*ownStream);
}

void syncStream(Text /*name*/, hostfence_virtual_stream* stream) {
  usable<Streams>(stream)->synchronize();
}

void syncEvent(Text /*name*/, hostfence_virtual_event* event) {
  usable<Events>(event)->synchronize();
}

hostfence_status pollEvent(Text /*name*/, hostfence_virtual_event* event) {
  return usable<Events>(event)->query() ? HOSTFENCE_OK : HOSTFENCE_NOT_READY;
}

}  // namespace
}  // namespace hostfence::capi

namespace capi = hostfence::capi;

hostfence_status hostfence_virtual_create(const char* options, hostfence_virtual_device** device) {
  return capi::enter<capi::createDevice>(__func__, options, device);
}

hostfence_status hostfence_virtual_destroy(hostfence_virtual_device* device) {
  return capi::enter<capi::destroy<capi::Devices, hostfence_virtual_device>>(__func__, device);
}

hostfence_status hostfence_virtual_stream_create(hostfence_virtual_device* device,
                                                 hostfence_virtual_stream** stream) {
  return capi::enter<capi::createOn<hostfence::VirtualStream, hostfence_virtual_stream>>(
      __func__, device, stream);
}

hostfence_status hostfence_virtual_stream_destroy(hostfence_virtual_stream* stream) {
  return capi::enter<capi::destroy<capi::Streams, hostfence_virtual_stream>>(__func__, stream);
}

hostfence_status hostfence_virtual_event_create(hostfence_virtual_device* device,
                                                hostfence_virtual_event** event) {
  return capi::enter<capi::createOn<capi::Event, hostfence_virtual_event>>(__func__, device, event);
}

hostfence_status hostfence_virtual_event_destroy(hostfence_virtual_event* event) {
  return capi::enter<capi::destroy<capi::Events, hostfence_virtual_event>>(__func__, event);
}

hostfence_status hostfence_virtual_copy(hostfence_virtual_stream* stream, void* to,
                                        const void* from, size_t size) {
  return capi::enter<capi::copy>(__func__, stream, to, from, size);
}

hostfence_status hostfence_virtual_launch(hostfence_virtual_stream* stream,
                                          void (*kernel)(const void* arguments),
                                          const void* arguments, size_t size) {
  return capi::enter<capi::launch>(__func__, stream, kernel, arguments, size);
}

hostfence_status hostfence_virtual_record(hostfence_virtual_event* event,
                                          hostfence_virtual_stream* stream) {
  return capi::enter<capi::enqueueRecord>(__func__, event, stream);
}

hostfence_status hostfence_virtual_wait(hostfence_virtual_stream* stream,
                                        hostfence_virtual_event* event) {
  return capi::enter<capi::enqueueWait>(__func__, stream, event);
}

hostfence_status hostfence_virtual_stream_sync(hostfence_virtual_stream* stream) {
  return capi::enter<capi::syncStream>(__func__, stream);
}

hostfence_status hostfence_virtual_event_sync(hostfence_virtual_event* event) {
  return capi::enter<capi::syncEvent>(__func__, event);
}

hostfence_status hostfence_virtual_event_poll(hostfence_virtual_event* event) {
  return capi::enter<capi::pollEvent>(__func__, event);
}
