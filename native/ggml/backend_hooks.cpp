#include <algorithm>
#include <optional>

#include "ggml/api.h"
#include "ggml/families.h"
#include "ggml/hooks.h"
#include "ggml/input_ring.h"
#include "ggml/process.h"
#include "ggml/side_table.h"
#include "ggml/tensors.h"

namespace hostfence::ggml {
namespace {

// Each backend has its own: contexts run on several threads, and one's wait must not hide
// another's race.
struct Hooked {
  Backend* backend;
  BackendTable original;
  std::shared_ptr<Timeline> timeline;  // Null for a backend that computes inline.
  std::unique_ptr<InputRing> ring;
  CopyStream copyStream = CopyStream::Unknown;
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
             return other.timeline->pending().hasDownload(range);
           });
  });
}

Status compute(Backend* backend, Graph* graph) {
  const auto hooked = hookedOf(backend);
  HostOperands operands(*graph);
  const bool readsHost = !operands.addresses().empty();
  const bool usesHost = readsHost || operands.graphWritesHost();
  const auto submit = [&](Graph& submitted) {
    hooked->timeline->submitGraph(submitted, usesHost);
    for (const Buffer* buffer : operands.buffers()) hooked->timeline->noteUse(buffer);
    const DeclaredWork declared;
    return hooked->original.compute(backend, &submitted);
  };

  if (hooked->ring && readsHost && !operands.graphWritesHost() &&
      !awaitsDownload(operands.addresses())) {
    if (const auto status = hooked->ring->submitCopy(*graph, operands, submit)) return *status;
  }
  const bool mustWait = Process::get().inputs() == Inputs::Sync || (hooked->ring && usesHost);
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
  hooked->timeline->noteUse(bufferOf(*tensor));
  hooked->timeline->noteTransfer(from, size, Mode::Read);
  const DeclaredWork declared;
  hooked->original.setAsync(backend, tensor, from, offset, size);
}

void getAsync(Backend* backend, const Tensor* tensor, void* to, size_t offset, size_t size) {
  const auto hooked = hookedOf(backend);
  hooked->timeline->submit("ggml_backend_tensor_get_async",
                           AccessList(Actor::Stream)
                               .part(*tensor, Mode::Read, offset, size)
                               .pointer(to, Mode::Write, size, *tensor));
  hooked->timeline->noteUse(bufferOf(*tensor));
  hooked->timeline->noteTransfer(to, size, Mode::Write);
  const DeclaredWork declared;
  hooked->original.getAsync(backend, tensor, to, offset, size);
}

bool copyAsync(Backend* source, Backend* target, const Tensor* from, Tensor* to) {
  // When it is refused, ggml waits and copies through calls that are hooked too. The safe policies
  // want that for host memory, which the CPU may reuse as soon as this returns.
  const bool touchesHost = isOnHost(*from) || isOnHost(*to);
  if (touchesHost && Process::get().addsWaits()) return false;
  const auto receiver = hookedOf(target);
  const auto sender = hookedOf(source);
  Timeline* sending = sender ? sender->timeline.get() : nullptr;
  const bool onSource = receiver->copyStream == CopyStream::Source;
  // A wrong guess at the stream would give false findings.
  const bool isKnown = receiver->copyStream != CopyStream::Unknown && (sending || !onSource);
  if (!isKnown && Process::get().sanitizer()) return false;
  const DeclaredWork declared;  // Below, once it is known not to be refused.
  if (!receiver->original.copyAsync(source, target, from, to)) return false;

  const char* call = "ggml_backend_tensor_copy_async";
  Timeline& receiving = *receiver->timeline;
  if (sending && !onSource) receiving.waitOnStream(call, sending->record());
  Timeline& running = sending && onSource ? *sending : receiving;
  running.submit(call,
                 AccessList(Actor::Stream).tensor(*from, Mode::Read).tensor(*to, Mode::Write));
  running.noteUse(bufferOf(*from));
  running.noteUse(bufferOf(*to));
  if (sending && onSource) receiving.waitOnStream(call, sending->record());
  return true;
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
  if (Timeline* timeline = hooked->timeline.get()) {
    const auto drain = [&] {
      if (timeline->isPending(timeline->submitted())) synchronize(backend);
    };
    if (Process::get().addsWaits()) drain();
    timeline->end();
    // If that was a finding, it is not to be reported again for each buffer.
    if (Process::get().sanitizer()) drain();
  }
  hooked->ring.reset();
  hooked->original.free(backend);
  // Another thread may already have been given this address for a new backend.
  Backends::get().takeIf(backend, hooked);
}

// Reports tell two live backends of one device apart by a number.
std::string streamNameFor(Backend* backend) {
  const std::string base = tableOf(backend).name(backend);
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

bool needsHooks(Backend* backend) {
  const BackendTable table = tableOf(backend);
  return table.free != freeBackend && (table.synchronize || Process::get().sanitizer());
}

void hookBackend(Backend* backend) {
  Process& process = Process::get();
  BackendTable table = tableOf(backend);
  auto hooked = std::make_shared<Hooked>(Hooked{backend, table, nullptr, nullptr});
  if (table.synchronize) {
    Dev* device = fieldsOf(backend).device;
    BackendSummary& summary =
        process.summaryOf(device->table.name(device), computableHostType(device) != nullptr);
    hooked->timeline = std::make_shared<Timeline>(streamNameFor(backend), summary);
    hooked->copyStream = copyStreamOf(device);
    if (process.inputs() == Inputs::Ring) {
      hooked->ring = std::make_unique<InputRing>(backend, *hooked->timeline);
    }
    table.synchronize = synchronize;
    table.compute = compute;
    hookSlot(table.setAsync, setAsync);
    hookSlot(table.getAsync, getAsync);
    hookSlot(table.copyAsync, copyAsync);
    hookSlot(table.recordEvent, recordEvent);
    hookSlot(table.waitEvent, waitEvent);
    if (process.sanitizer() || process.addsWaits()) table.set2dAsync = table.get2dAsync = nullptr;
  } else {
    table.compute = computeInline;
  }
  table.free = freeBackend;
  Backends::get().put(backend, std::move(hooked));
  setTable(backend, table);
}

void waitForUsersOf(Buffer* buffer) {
  const Range addresses = hostAddressesOf(buffer);
  const bool pinned = isPinned(buffer);
  const auto usesIt = [&](const Hooked& hooked) {
    return hooked.timeline && hooked.timeline->pending().uses(buffer, addresses, pinned);
  };
  while (const auto user = Backends::get().findIf(usesIt)) synchronize(user->backend);
}

void onEventSynchronize(Event* event, void (*original)(Dev*, Event*)) {
  const auto point = Events::get().find(event);
  original(event->device, event);
  if (point) Timeline::waitedOnHost("ggml_backend_event_synchronize", *point);
}

void onEventFree(Event* event) { Events::get().take(event); }

}  // namespace hostfence::ggml
