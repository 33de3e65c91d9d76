#include <algorithm>
#include <optional>

#include "ggml/hooks.h"
#include "ggml/input_ring.h"
#include "ggml/process.h"
#include "ggml/side_table.h"

namespace hostfence::ggml {
namespace {

// Each backend has its own: contexts run on several threads, and one's wait must not hide
// another's race.
struct Hooked {
  BackendTable original;
  std::shared_ptr<Timeline> timeline;  // Null for a backend that computes inline.
  std::unique_ptr<InputRing> ring;
};

using Backends = SideTable<Backend, Hooked>;
using Events = SideTable<Event, Timeline::Point>;  // An event's latest recording.

std::shared_ptr<Hooked> hookedOf(Backend* backend) { return Backends::get().find(backend); }

void synchronize(Backend* backend) {
  const auto hooked = hookedOf(backend);
  // Taken first: what another thread submits during the wait has not been waited for.
  const Timeline::Point point = hooked->timeline->record();
  hooked->original.synchronize(backend);
  Timeline::waitedOnHost("ggml_backend_synchronize", point);
}

// Copying such bytes now would miss what the device has yet to put there.
bool awaitsDownload(const RangeSet& addresses) {
  return nullptr != Backends::get().findIf([&](const Hooked& other) {
    return other.timeline && std::any_of(addresses.begin(), addresses.end(), [&](Range range) {
             return other.timeline->hasPendingDownload(range);
           });
  });
}

Status compute(Backend* backend, Graph* graph) {
  const auto hooked = hookedOf(backend);
  const auto submit = [&](Graph& submitted) {
    hooked->timeline->submit("ggml_backend_graph_compute_async",
                             AccessList(Actor::Stream).graph(submitted));
    return hooked->original.compute(backend, &submitted);
  };

  bool mustWait = Process::get().inputs() == Inputs::Sync;
  if (hooked->ring) {
    HostOperands operands(*graph);
    const bool readsHost = !operands.addresses().empty();
    if (readsHost && !operands.graphWritesHost() && !awaitsDownload(operands.addresses())) {
      if (const auto status = hooked->ring->submitCopy(*graph, operands, submit)) return *status;
    }
    mustWait = readsHost || operands.graphWritesHost();
  }
  const Status status = submit(*graph);
  if (mustWait) synchronize(backend);
  return status;
}

Status computeInline(Backend* backend, Graph* graph) {
  checkHost("ggml_backend_graph_compute", AccessList(Actor::Host).graph(*graph));
  return hookedOf(backend)->original.compute(backend, graph);
}

void setAsync(Backend* backend, Tensor* tensor, const void* from, size_t offset, size_t size) {
  const auto hooked = hookedOf(backend);
  hooked->timeline->submit("ggml_backend_tensor_set_async",
                           AccessList(Actor::Stream)
                               .pointer(from, Mode::Read, size, *tensor)
                               .part(*tensor, Mode::Write, offset, size));
  hooked->original.setAsync(backend, tensor, from, offset, size);
}

void getAsync(Backend* backend, const Tensor* tensor, void* to, size_t offset, size_t size) {
  const auto hooked = hookedOf(backend);
  hooked->timeline->submit("ggml_backend_tensor_get_async",
                           AccessList(Actor::Stream)
                               .part(*tensor, Mode::Read, offset, size)
                               .pointer(to, Mode::Write, size, *tensor));
  const auto address = reinterpret_cast<uintptr_t>(to);
  if (hooked->ring) hooked->timeline->noteDownload({address, address + size});
  hooked->original.getAsync(backend, tensor, to, offset, size);
}

void recordEvent(Backend* backend, Event* event) {
  const auto hooked = hookedOf(backend);
  auto point = std::make_shared<Timeline::Point>(hooked->timeline->record());
  hooked->original.recordEvent(backend, event);
  Events::get().put(event, std::move(point));
}

void waitEvent(Backend* backend, Event* event) {
  const auto hooked = hookedOf(backend);
  const auto point = Events::get().find(event);
  hooked->original.waitEvent(backend, event);
  if (point) hooked->timeline->waitOnStream("ggml_backend_event_wait", *point);
}

void freeBackend(Backend* backend) {
  const auto hooked = hookedOf(backend);
  hooked->ring.reset();
  hooked->original.free(backend);
  // Another thread may already have been given this address for a new backend.
  Backends::get().takeIf(backend, hooked);
}

// Reports tell two live backends of one device apart by a number.
std::string streamNameFor(Backend* backend) {
  const std::string base = backend->table.name(backend);
  std::string name = base;
  const auto isTaken = [&](const Hooked& other) {
    return other.timeline && other.timeline->name() == name;
  };
  for (int number = 2; Backends::get().findIf(isTaken); ++number) {
    name = base + "#" + std::to_string(number);
  }
  return name;
}

}  // namespace

void hookBackend(Backend* backend) {
  const Process& process = Process::get();
  BackendTable& table = backend->table;
  if (!table.synchronize && !process.sanitizer()) return;

  auto hooked = std::make_shared<Hooked>(Hooked{table, nullptr, nullptr});
  if (table.synchronize) {
    hooked->timeline = std::make_shared<Timeline>(streamNameFor(backend));
    if (process.inputs() == Inputs::Ring) {
      hooked->ring = std::make_unique<InputRing>(backend, *hooked->timeline);
    }
    table.synchronize = synchronize;
    table.compute = compute;
    hookSlot(table.setAsync, setAsync);
    hookSlot(table.getAsync, getAsync);
    hookSlot(table.recordEvent, recordEvent);
    hookSlot(table.waitEvent, waitEvent);
    if (process.sanitizer() || hooked->ring) table.set2dAsync = table.get2dAsync = nullptr;
    // Backends differ in which queue runs such a copy, and the wrong guess gives false findings.
    // Without the slot, ggml waits and copies through calls that are checked.
    if (process.sanitizer()) table.copyAsync = nullptr;
  } else {
    table.compute = computeInline;
  }
  table.free = freeBackend;
  Backends::get().put(backend, std::move(hooked));
}

void onEventSynchronize(Event* event, void (*original)(Dev*, Event*)) {
  const auto point = Events::get().find(event);
  original(event->device, event);
  if (point) Timeline::waitedOnHost("ggml_backend_event_synchronize", *point);
}

void onEventFree(Event* event) { Events::get().take(event); }

}  // namespace hostfence::ggml
