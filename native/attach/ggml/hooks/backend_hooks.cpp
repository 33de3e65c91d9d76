#include "attach/ggml/hooks/hooks.h"

#include <optional>

#include "attach/ggml/abi/families.h"
#include "attach/ggml/abi/layout.h"
#include "attach/ggml/graph/tensors.h"
#include "attach/ggml/hooks/handover.h"
#include "attach/ggml/hooks/side_table.h"
#include "attach/ggml/ring/input_ring.h"
#include "attach/layers.h"

namespace hostfence::ggml {
namespace {

// Each backend has its own: contexts run on several threads, and one's wait must not hide
// another's race.
struct HookedBackend {
  Attachment& attachment;
  BackendTable original;
  std::shared_ptr<Timeline> timeline;  // Null for a backend that computes inline.
  std::unique_ptr<InputRing> ring;
  FamilyRules rules{};

  AccessList streamAccesses() const { return {attachment, Actor::Stream}; }
  bool waitsAfterEverySubmit() const { return attachment.inputs() == Inputs::Sync; }
};

using Backends = SideTable<Backend, HookedBackend>;

std::shared_ptr<HookedBackend> hookedOf(Backend* backend) { return Backends::get().find(backend); }

void synchronize(Backend* backend) {
  const auto hooked = hookedOf(backend);
  // Taken first: what another thread submits during the wait has not been waited for.
  const TrackedEvent event = hooked->timeline->now();
  hooked->original.synchronize(backend);
  Timeline::hostWaited("ggml_backend_synchronize", event);
}

Status compute(Backend* backend, Graph* graph) {
  const auto hooked = hookedOf(backend);
  const UpperCall upper(hooked->attachment.reporter());
  std::optional<HostOperands> operands;
  Attachment& attachment = hooked->attachment;
  attachment.attempt(kGgmlCompute, [&] { operands.emplace(*graph); });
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
  if (hooked->ring && operands && usesHost &&
      handover.attemptAround(attachment, kGgmlCompute, throughRing))
    return status;
  if (!handover.isDone()) submit(*graph);
  if (hooked->waitsAfterEverySubmit() || (usesHost && attachment.addsWaits())) synchronize(backend);
  return status;
}

Status computeInline(Backend* backend, Graph* graph) {
  const auto hooked = hookedOf(backend);
  AccessList(hooked->attachment, Actor::Host).graph(*graph).check("ggml_backend_graph_compute");
  return hooked->original.compute(backend, graph);
}

// Drivers read a pageable source during the call, and nobody rewrites weights.
bool isRewritablePinned(Attachment& attachment, Range addresses) {
  const auto known = attachment.hostBufferAt(addresses);
  return known && known->isPinned && fieldsOf(known->buffer).usage != Usage::Weights;
}

// A slot cannot stand in for the tensor's side of a transfer, so the safe policies wait for it.
bool mustWaitForTransferOf(const char* call, const Tensor& tensor, const HookedBackend& hooked) {
  if (!hooked.attachment.addsWaits() || !isOnHost(tensor)) return hooked.waitsAfterEverySubmit();
  const auto count = [&] { hooked.timeline->summary().countFallback(Fallback::HostTensor); };
  if (hooked.ring) hooked.attachment.attempt(call, count);
  return true;
}

// The checker must hear of the wait that a backend makes in a transfer of memory that is not
// pinned.
bool isKnownToBePageable(const HookedBackend& hooked, const void* address, size_t size) {
  if (!hooked.attachment.sanitizer()) return false;
  const auto known = hooked.attachment.hostBufferAt(addressesOf(address, size));
  if (!known) return !hooked.rules.letsProgramPin;
  return !known->isPinned || !canUsePinned(hooked.timeline->device(), hooked.rules);
}

void setAsync(Backend* backend, Tensor* tensor, const void* from, size_t offset, size_t size) {
  const auto hooked = hookedOf(backend);
  const UpperCall upper(hooked->attachment.reporter());
  Attachment& attachment = hooked->attachment;
  const char* call = "ggml_backend_tensor_set_async";
  Handover handover;
  const auto submit = [&](const void* source) {
    hooked->timeline->submit(call, hooked->streamAccesses()
                                       .pointer(source, Mode::Read, size, *tensor)
                                       .part(*tensor, Mode::Write, offset, size));
    hooked->timeline->noteUse(bufferOf(*tensor));
    hooked->timeline->noteTransfer(source, size, Mode::Read);
    handover.run([&] { hooked->original.setAsync(backend, tensor, source, offset, size); });
  };

  const bool mustWait = mustWaitForTransferOf(call, *tensor, *hooked);
  const bool isExposed =
      attachment.addsWaits() && isRewritablePinned(attachment, addressesOf(from, size));
  const auto throughRing = [&] { return hooked->ring->submitUpload(from, size, *tensor, submit); };
  if (isExposed && !mustWait && hooked->ring &&
      handover.attemptAround(attachment, call, throughRing))
    return;
  if (attachment.addsWaits() && !isExposed) waitForDownloadsTo(attachment, addressesOf(from, size));
  if (!handover.isDone()) submit(from);
  const bool hasCompleted =
      hooked->rules.pageableUploadWaits && isKnownToBePageable(*hooked, from, size);
  if (mustWait || isExposed || hasCompleted) synchronize(backend);
}

void getAsync(Backend* backend, const Tensor* tensor, void* to, size_t offset, size_t size) {
  const auto hooked = hookedOf(backend);
  const UpperCall upper(hooked->attachment.reporter());
  const char* call = "ggml_backend_tensor_get_async";
  hooked->timeline->submit(call, hooked->streamAccesses()
                                     .part(*tensor, Mode::Read, offset, size)
                                     .pointer(to, Mode::Write, size, *tensor));
  hooked->timeline->noteUse(bufferOf(*tensor));
  hooked->timeline->noteTransfer(to, size, Mode::Write);
  {
    const DeclaredWork declared;
    hooked->original.getAsync(backend, tensor, to, offset, size);
  }
  const bool hasCompleted =
      hooked->rules.pageableDownloadWaits && isKnownToBePageable(*hooked, to, size);
  if (mustWaitForTransferOf(call, *tensor, *hooked) || hasCompleted) synchronize(backend);
}

bool copyAsync(Backend* source, Backend* target, const Tensor* from, Tensor* to) {
  // When it is refused, ggml waits and copies through calls that are hooked too. The safe policies
  // want that for host memory, which the CPU may reuse as soon as this returns.
  const bool touchesHost = isOnHost(*from) || isOnHost(*to);
  const auto receiver = hookedOf(target);
  if (touchesHost && receiver->attachment.addsWaits()) return false;
  const UpperCall upper(receiver->attachment.reporter());
  const auto sender = hookedOf(source);
  Timeline* sending = sender ? sender->timeline.get() : nullptr;
  const bool onSource = receiver->rules.copyStream == CopyStream::Source;
  // A wrong guess at the stream would give false findings.
  const bool isKnown = receiver->rules.copyStream != CopyStream::Unknown && (sending || !onSource);
  if (!isKnown && receiver->attachment.sanitizer()) return false;
  {
    const DeclaredWork declared;  // Below, once it is known not to be refused.
    if (!receiver->original.copyAsync(source, target, from, to)) return false;
  }

  const char* call = "ggml_backend_tensor_copy_async";
  Timeline& receiving = *receiver->timeline;
  if (sending && !onSource) receiving.waitOnStream(call, sending->now());
  Timeline& running = sending && onSource ? *sending : receiving;
  running.submit(call,
                 receiver->streamAccesses().tensor(*from, Mode::Read).tensor(*to, Mode::Write));
  running.noteUse(bufferOf(*from));
  running.noteUse(bufferOf(*to));
  if (sending && onSource) receiving.waitOnStream(call, sending->now());
  if (receiver->waitsAfterEverySubmit()) running.synchronize();
  return true;
}

void recordEvent(Backend* backend, Event* event) {
  const auto hooked = hookedOf(backend);
  TrackedEvent now = hooked->timeline->now();
  hooked->original.recordEvent(backend, event);
  hooked->attachment.attempt("ggml_backend_event_record",
                             [&] { hooked->attachment.tracker().setEvent(event, std::move(now)); });
}

void waitEvent(Backend* backend, Event* event) {
  const auto hooked = hookedOf(backend);
  const char* call = "ggml_backend_event_wait";
  std::optional<TrackedEvent> recorded;
  hooked->attachment.attempt(call, [&] { recorded = hooked->attachment.tracker().eventAt(event); });
  hooked->original.waitEvent(backend, event);
  if (recorded) hooked->timeline->waitOnStream(call, *recorded);
}

void freeBackend(Backend* backend) {
  const auto hooked = hookedOf(backend);
  if (Timeline* timeline = hooked->timeline.get()) {
    const auto drain = [&] {
      if (timeline->isPending(timeline->submitted())) synchronize(backend);
    };
    if (hooked->attachment.addsWaits() || hooked->rules.backendFreeWaits) drain();
    timeline->end();
    // If the end was a finding, it is not to be reported again for each buffer.
    if (hooked->attachment.sanitizer()) drain();
  }
  hooked->ring.reset();
  hooked->attachment.tracker().forgetStream(backend);
  hooked->original.free(backend);
  // Another thread may already have been given this address for a new backend.
  Backends::get().takeIf(backend, hooked);
}

// Reports tell two live backends of one device apart by a number.
std::string streamNameFor(const Tracker& tracker, Backend* backend) {
  const std::string base = tableOf(backend).name(backend);
  std::string name = base;
  const auto isTaken = [&](const TrackedStream& other) { return other.name() == name; };
  for (int number = 2; tracker.findStream(isTaken); ++number) {
    name = base + "#" + std::to_string(number);
  }
  return name;
}

}  // namespace

bool needsHooks(const Attachment& attachment, Backend* backend) {
  const BackendTable table = tableOf(backend);
  return table.free != freeBackend && (table.synchronize || attachment.sanitizer());
}

void hookBackend(Attachment& attachment, Backend* backend, BackendSummary* summary) {
  BackendTable table = tableOf(backend);
  const auto hooked =
      std::make_shared<HookedBackend>(HookedBackend{attachment, table, nullptr, nullptr});
  Backends::get().put(backend, hooked);
  if (summary) {
    hooked->timeline = std::make_shared<Timeline>(
        attachment, streamNameFor(attachment.tracker(), backend), fieldsOf(backend).device,
        *summary, [backend] { synchronize(backend); });
    hooked->rules = rulesOf(fieldsOf(backend).device, attachment.options());
    if (attachment.inputs() == Inputs::Ring) {
      hooked->ring = std::make_unique<InputRing>(attachment, backend, *hooked->timeline);
    }
    attachment.tracker().addStream(backend, hooked->timeline);
    table.synchronize = synchronize;
    table.compute = compute;
    hookSlot(table.setAsync, setAsync);
    hookSlot(table.getAsync, getAsync);
    hookSlot(table.copyAsync, copyAsync);
    hookSlot(table.recordEvent, recordEvent);
    hookSlot(table.waitEvent, waitEvent);
    if (attachment.sanitizer() || attachment.addsWaits())
      table.set2dAsync = table.get2dAsync = nullptr;
  } else {
    table.compute = computeInline;
  }
  table.free = freeBackend;
  setTable(backend, table);
}

}  // namespace hostfence::ggml
