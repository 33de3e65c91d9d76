// The exported functions of the virtual device: its engine, with the manners of a driver.

#include <cstring>

#include "attach/capi/entry.h"
#include "attach/capi/host_memory.h"
#include "device/engine/engine.h"
#include "platform/fork.h"

namespace hostfence::capi {
namespace {

using Text = const char*;

constexpr size_t kMostArgumentBytes = size_t{1} << 20;

struct Queue {
  std::shared_ptr<Engine> engine;
  std::shared_ptr<Engine::Lane> lane = std::make_shared<Engine::Lane>();

  std::shared_ptr<Engine::Point> record() const {
    auto point = std::make_shared<Engine::Point>();
    engine->submit(lane, {nullptr, nullptr, point});
    return point;
  }
};

struct Event {
  std::shared_ptr<Engine> engine;
  Mutex mutex;
  std::shared_ptr<Engine::Point> point;  // Null until it is recorded.

  std::shared_ptr<Engine::Point> latest() {
    const std::lock_guard lock(mutex);
    return point;
  }
};

using Devices = Handles<hostfence_virtual_device, Engine>;
using Queues = Handles<hostfence_virtual_stream, Queue>;
using Events = Handles<hostfence_virtual_event, Event>;

// It would wait for itself.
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
  auto object = std::make_shared<Object>();
  object->engine = Devices::at(device);
  handle = Handles<Handle, Object>::add(std::move(object));
}

template <typename Work>
void enqueue(hostfence_virtual_stream* stream, Work work) {
  const auto queue = usable<Queues>(stream);
  const auto run = [work = std::move(work)] {
    isRunningKernel = true;  // For good: this thread runs nothing else.
    try {
      work();
    } catch (const std::exception&) {
      throw;
    } catch (...) {
      throw std::runtime_error("a kernel threw");
    }
  };
  queue->engine->submit(queue->lane, {run, nullptr, nullptr});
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
  std::pair both{usable<Queues>(stream), Events::at(event)};
  require(both.first->engine == both.second->engine, "the event is of another device");
  return both;
}

void enqueueRecord(Text /*name*/, hostfence_virtual_event* handle,
                   hostfence_virtual_stream* stream) {
  const auto [queue, event] = onOneDevice(stream, handle);
  const std::lock_guard lock(event->mutex);
  event->point = queue->record();
}

void enqueueWait(Text /*name*/, hostfence_virtual_stream* stream, hostfence_virtual_event* handle) {
  const auto [queue, event] = onOneDevice(stream, handle);
  if (const auto point = event->latest())
    queue->engine->submit(queue->lane, {nullptr, point, nullptr});
}

void reach(Engine& engine, Engine::Point& point) {
  const std::string failure = engine.wait(point);
  if (!failure.empty()) throw std::runtime_error(failure);
}

void syncStream(Text /*name*/, hostfence_virtual_stream* stream) {
  const auto queue = usable<Queues>(stream);
  reach(*queue->engine, *queue->record());
}

template <bool kPolls>
hostfence_status syncEvent(Text /*name*/, hostfence_virtual_event* handle) {
  const auto event = usable<Events>(handle);
  const auto point = event->latest();
  if (!point) return HOSTFENCE_OK;
  if (kPolls && !event->engine->poll(*point)) return HOSTFENCE_NOT_READY;
  reach(*event->engine, *point);
  return HOSTFENCE_OK;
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
  return capi::enter<capi::createOn<capi::Queue, hostfence_virtual_stream>>(__func__, device,
                                                                            stream);
}

hostfence_status hostfence_virtual_stream_destroy(hostfence_virtual_stream* stream) {
  return capi::enter<capi::destroy<capi::Queues, hostfence_virtual_stream>>(__func__, stream);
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
  return capi::enter<capi::syncEvent<false>>(__func__, event);
}

hostfence_status hostfence_virtual_event_poll(hostfence_virtual_event* event) {
  return capi::enter<capi::syncEvent<true>>(__func__, event);
}
