#include <algorithm>
#include <optional>

#include "attach/ggml/abi/api.h"
#include "attach/ggml/abi/families.h"
#include "attach/ggml/graph/tensors.h"
#include "attach/ggml/hooks/hooks.h"
#include "attach/ggml/ring/input_ring.h"
#include "attach/ggml/tracking/process.h"
#include "attach/ggml/tracking/shield.h"
#include "attach/ggml/tracking/side_table.h"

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

std::shared_ptr<Hooked> downloaderTo(Range addresses) {
  return Backends::get().findIf([&](const Hooked& hooked) {
    return hooked.timeline && hooked.timeline->pending().hasDownload(addresses);
  });
}

bool waitsAfterEverySubmit() { return Process::get().inputs() == Inputs::Sync; }

Status compute(Backend* backend, Graph* graph) {
  const auto hooked = hookedOf(backend);
  std::optional<HostOperands> operands;
  attempt(kGgmlCompute, [&] { operands.emplace(*graph); });
  const bool usesHost = !operands || !operands->empty();
  Handover handover;
  Status status{};
  const auto submit = [&](Graph& submitted) {
    hooked->timeline->submitGraph(submitted, usesHost);
    if (operands) {
      for (Buffer* buffer : operands->buffers()) hooked->timeline->noteUse(buffer);
    } else {
      hooked->timeline->noteUseOfEverything();
    }
    handover.run([&] { status = hooked->original.compute(backend, &submitted); });
  };

  const auto throughRing = [&] { return hooked->ring->submitGraph(*graph, *operands, submit); };
  if (hooked->ring && operands && usesHost && handover.attemptAround(kGgmlCompute, throughRing))
    return status;
  if (!handover.isDone()) submit(*graph);
  if (waitsAfterEverySubmit() || (usesHost && Process::get().addsWaits())) synchronize(backend);
  return status;
}

Status computeInline(Backend* backend, Graph* graph) {
  checkHost("ggml_backend_graph_compute", AccessList(Actor::Host).graph(*graph));
  return hookedOf(backend)->original.compute(backend, graph);
}

// Drivers read a pageable source during the call, and nobody rewrites weights.
bool isRewritablePinned(Range addresses) {
  const auto known = hostBufferAt(addresses);
  return known && known->isPinned && !known->holdsWeights();
}

// A slot cannot stand in for the tensor's side of a transfer, so the safe policies wait for it.
bool mustWaitForTransferOf(const char* call, const Tensor& tensor, const Hooked& hooked) {
  if (!Process::get().addsWaits() || !isOnHost(tensor)) return waitsAfterEverySubmit();
  Dev* device = fieldsOf(hooked.backend).device;
  if (hooked.ring) attempt(call, [&] { summaryOf(device).countFallback(Fallback::HostTensor); });
  return true;
}

void setAsync(Backend* backend, Tensor* tensor, const void* from, size_t offset, size_t size) {
  const auto hooked = hookedOf(backend);
  const char* call = "ggml_backend_tensor_set_async";
  Handover handover;
  const auto submit = [&](const void* source) {
    hooked->timeline->submit(call, AccessList(Actor::Stream)
                                       .pointer(source, Mode::Read, size, *tensor)
                                       .part(*tensor, Mode::Write, offset, size));
    hooked->timeline->noteUse(bufferOf(*tensor));
    hooked->timeline->noteTransfer(source, size, Mode::Read);
    handover.run([&] { hooked->original.setAsync(backend, tensor, source, offset, size); });
  };

  const bool mustWait = mustWaitForTransferOf(call, *tensor, *hooked);
  const bool isExposed = Process::get().addsWaits() && isRewritablePinned(addressesOf(from, size));
  const auto throughRing = [&] { return hooked->ring->submitUpload(from, size, *tensor, submit); };
  if (isExposed && !mustWait && hooked->ring && handover.attemptAround(call, throughRing)) return;
  if (Process::get().addsWaits() && !isExposed) waitForDownloadsTo(addressesOf(from, size));
  if (!handover.isDone()) submit(from);
  if (mustWait || isExposed) synchronize(backend);
}

void getAsync(Backend* backend, const Tensor* tensor, void* to, size_t offset, size_t size) {
  const auto hooked = hookedOf(backend);
  const char* call = "ggml_backend_tensor_get_async";
  hooked->timeline->submit(call, AccessList(Actor::Stream)
                                     .part(*tensor, Mode::Read, offset, size)
                                     .pointer(to, Mode::Write, size, *tensor));
  hooked->timeline->noteUse(bufferOf(*tensor));
  hooked->timeline->noteTransfer(to, size, Mode::Write);
  {
    const DeclaredWork declared;
    hooked->original.getAsync(backend, tensor, to, offset, size);
  }
  if (mustWaitForTransferOf(call, *tensor, *hooked)) synchronize(backend);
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
  {
    const DeclaredWork declared;  // Below, once it is known not to be refused.
    if (!receiver->original.copyAsync(source, target, from, to)) return false;
  }

  const char* call = "ggml_backend_tensor_copy_async";
  Timeline& receiving = *receiver->timeline;
  if (sending && !onSource) receiving.waitOnStream(call, sending->record());
  Timeline& running = sending && onSource ? *sending : receiving;
  running.submit(call,
                 AccessList(Actor::Stream).tensor(*from, Mode::Read).tensor(*to, Mode::Write));
  running.noteUse(bufferOf(*from));
  running.noteUse(bufferOf(*to));
  if (sending && onSource) receiving.waitOnStream(call, sending->record());
  if (waitsAfterEverySubmit()) synchronize(&running == sending ? source : target);
  return true;
}

void recordEvent(Backend* backend, Event* event) {
  const auto hooked = hookedOf(backend);
  Timeline::Point point = hooked->timeline->record();
  hooked->original.recordEvent(backend, event);
  attempt("ggml_backend_event_record",
          [&] { Events::get().put(event, std::make_shared<Timeline::Point>(std::move(point))); });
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
    BackendSummary& summary = summaryOf(device);
    hooked->timeline = std::make_shared<Timeline>(streamNameFor(backend), summary);
    hooked->copyStream = copyStreamOf(device);
    if (process.inputs() == Inputs::Ring) {
      hooked->ring = std::make_unique<InputRing>(backend, *hooked->timeline, summary);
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

bool awaitsDownload(Range addresses) { return downloaderTo(addresses) != nullptr; }

void waitForDownloadsTo(Range addresses) {
  while (const auto downloader = downloaderTo(addresses)) synchronize(downloader->backend);
}

void onEventSynchronize(Event* event, void (*original)(Dev*, Event*)) {
  const auto point = Events::get().find(event);
  original(event->device, event);
  if (point) Timeline::waitedOnHost("ggml_backend_event_synchronize", *point);
}

void onEventFree(Event* event) { Events::get().take(event); }

}  // namespace hostfence::ggml
