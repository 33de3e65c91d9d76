// The exported functions of the virtual device: its engine, with the manners of a driver.

#include <cstring>

#include "attach/capi/entry.h"
#include "attach/capi/host_memory.h"
#include "device/engine/stream.h"

namespace hostfence::capi {
namespace {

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
void destroy(Handle* handle) {
  refuseKernel();
  if (handle) Table::take(handle);
}

template <typename Object, typename Handle>
void createOn(hostfence_virtual_device* device, Handle** output) {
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

auto onOneDevice(hostfence_virtual_stream* stream, hostfence_virtual_event* event) {
  std::pair both{usable<Streams>(stream), Events::at(event)};
  require(both.first->engine() == both.second->engine, "the event is of another device");
  return both;
}

}  // namespace
}  // namespace hostfence::capi

using namespace hostfence;
using namespace hostfence::capi;

hostfence_status hostfence_virtual_create(const char* options, hostfence_virtual_device** device) {
  return enter(__func__, std::tuple(options, device), [=](Text) {
    hostfence_virtual_device*& created = cleared(device);
    const Options own = optionsWith(options);
    created = Devices::add(std::make_shared<Engine>(own.timing, own.threadPatience));
  });
}

hostfence_status hostfence_virtual_destroy(hostfence_virtual_device* device) {
  return enter(__func__, std::tuple(device), [=](Text) { destroy<Devices>(device); });
}

hostfence_status hostfence_virtual_stream_create(hostfence_virtual_device* device,
                                                 hostfence_virtual_stream** stream) {
  return enter(__func__, std::tuple(device, stream),
               [=](Text) { createOn<VirtualStream>(device, stream); });
}

hostfence_status hostfence_virtual_stream_destroy(hostfence_virtual_stream* stream) {
  return enter(__func__, std::tuple(stream), [=](Text) { destroy<Streams>(stream); });
}

hostfence_status hostfence_virtual_event_create(hostfence_virtual_device* device,
                                                hostfence_virtual_event** event) {
  return enter(__func__, std::tuple(device, event),
               [=](Text) { createOn<capi::Event>(device, event); });
}

hostfence_status hostfence_virtual_event_destroy(hostfence_virtual_event* event) {
  return enter(__func__, std::tuple(event), [=](Text) { destroy<Events>(event); });
}

hostfence_status hostfence_virtual_copy(hostfence_virtual_stream* stream, void* to,
                                        const void* from, size_t size) {
  return enter(__func__, std::tuple(stream, to, from, size), [=](Text) {
    require(size == 0 || (to && from), "an address is NULL");
    const HostMemory& memory = HostMemory::get();
    enqueue(stream, [target = memory.locate(to), source = memory.locate(from), size] {
      if (size != 0) std::memmove(target.get(), source.get(), size);
    });
  });
}

hostfence_status hostfence_virtual_launch(hostfence_virtual_stream* stream,
                                          void (*kernel)(const void* arguments),
                                          const void* arguments, size_t size) {
  return enter(__func__, std::tuple(stream, kernel, arguments, size), [=](Text) {
    require(kernel != nullptr, "the kernel is NULL");
    require(arguments || size == 0, "the arguments are NULL");
    require(size <= kMostArgumentBytes, "the arguments are larger than 1 MiB");
    const auto* bytes = static_cast<const std::byte*>(arguments);
    enqueue(stream, [kernel, kept = std::vector(bytes, bytes + size),
                     held = HostMemory::get().holdAll()] { kernel(kept.data()); });
  });
}

hostfence_status hostfence_virtual_record(hostfence_virtual_event* event,
                                          hostfence_virtual_stream* stream) {
  return enter(__func__, std::tuple(event, stream), [=](Text) {
    const auto [ownStream, ownEvent] = onOneDevice(stream, event);
    ownEvent->record(*ownStream);
  });
}

hostfence_status hostfence_virtual_wait(hostfence_virtual_stream* stream,
                                        hostfence_virtual_event* event) {
  return enter(__func__, std::tuple(stream, event), [=](Text) {
    const auto [ownStream, ownEvent] = onOneDevice(stream, event);
    ownEvent->makeWait(*ownStream);
  });
}

hostfence_status hostfence_virtual_stream_sync(hostfence_virtual_stream* stream) {
  return enter(__func__, std::tuple(stream), [=](Text) { usable<Streams>(stream)->synchronize(); });
}

hostfence_status hostfence_virtual_event_sync(hostfence_virtual_event* event) {
  return enter(__func__, std::tuple(event), [=](Text) { usable<Events>(event)->synchronize(); });
}

hostfence_status hostfence_virtual_event_poll(hostfence_virtual_event* event) {
  return enter(__func__, std::tuple(event), [=](Text) {
    return usable<Events>(event)->query() ? HOSTFENCE_OK : HOSTFENCE_NOT_READY;
  });
}
