#include "attach/ggml/ring/input_ring.h"

#include <algorithm>
#include <cstring>

#include "attach/ggml/abi/api.h"
#include "attach/ggml/abi/families.h"
#include "attach/ggml/graph/tensors.h"
#include "attach/ggml/graph/use_counts.h"
#include "attach/ggml/ring/slot_layout.h"

namespace hostfence::ggml {
namespace {

// Reports give this name to the copying of the program's memory into a slot.
constexpr const char* kRingCopy = "the ring's copy";

// A backend replays its cached graph, old addresses and all, when the uid is unchanged. Folding the
// slot into the uid forbids that exactly when the addresses have moved. ggml counts uids up from 1,
// so the top 20 bits are free.
uint64_t uidInSlot(uint64_t uid, uint64_t slotSerial) {
  constexpr int kUidBits = 44;
  const bool fits = uid >> kUidBits == 0 && slotSerial >> (64 - kUidBits) == 0;
  return uid != 0 && fits ? uid | slotSerial << kUidBits : 0;
}

}  // namespace

InputRing::InputRing(Attachment& attachment, Backend* backend, const Timeline& timeline)
    : attachment_(attachment),
      device_(fieldsOf(backend).device),
      summary_(timeline.summary()),
      graphs_(attachment, backend, timeline),
      uploads_(attachment, backend, timeline) {}

std::optional<Fallback> InputRing::obstacleTo(const Graph& graph,
                                              const HostOperands& operands) const {
  if (!computesOnHost(device_, device_->table)) return Fallback::HostRefused;
  // A result that is written into a slot never reaches the program's memory.
  if (!operands.results().empty()) {
    if (attachment_.hasEvalCallback()) return Fallback::WatchedResult;
    if (!arePrivateTo(graph, operands.results())) return Fallback::SharedResult;
  }
  for (const Range addresses : operands.addresses()) {
    if (awaitsDownload(attachment_, addresses)) return Fallback::PendingDownload;
  }
  return std::nullopt;
}

PinnedRing::Slot* InputRing::acquireOrCount(PinnedRing& ring, PinnedRing& sibling, uint64_t bytes) {
  PinnedRing::Slot* slot = ring.acquire(bytes, sibling);
  const bool isOverCap = bytes > attachment_.options().ringCap;
  if (!slot) summary_.countFallback(isOverCap ? Fallback::OverCap : Fallback::NoMemory);
  return slot;
}

bool InputRing::submitGraph(Graph& graph, const HostOperands& operands,
                            const std::function<void(Graph&)>& submit) {
  if (const std::optional<Fallback> obstacle = obstacleTo(graph, operands)) {
    summary_.countFallback(*obstacle);
    return false;
  }
  SlotLayout placed(operands);
  const PinnedRing::Slot* previous = graphs_.current();
  const bool wasPending = previous && graphs_.isPending(*previous);
  PinnedRing::Slot* slot = acquireOrCount(graphs_, uploads_, placed.size());
  if (!slot) return false;
  // With one slot the copy is still safe, but each graph has to wait for the one before.
  const Options& options = attachment_.options();
  if (options.ringDepth == 1 || placed.size() > options.ringCap / 2 ||
      (wasPending && slot == previous)) {
    summary_.countFallback(Fallback::OneSlot);
  } else {
    summary_.countGraphInRing();
  }

  AccessList copying(attachment_, Actor::Host);
  for (const Tensor* operand : operands.tensors()) copying.tensor(*operand, Mode::Read);
  copying.bytes(slot->buffer, Mode::Write, {0, placed.size()}, "ring slot").check(kRingCopy);
  placed.moveInto(slot->buffer, graph);
  const uint64_t uid = uidOf(graph);
  setUid(graph, uidInSlot(uid, slot->serial));
  submit(graph);
  setUid(graph, uid);
  graphs_.noteUse(*slot);
  graphs_.fence(*slot);
  return true;
}

bool InputRing::submitUpload(const void* source, uint64_t size, const Tensor& target,
                             const std::function<void(const void*)>& submit) {
  const Range addresses = addressesOf(source, size);
  if (awaitsDownload(attachment_, addresses)) {
    summary_.countFallback(Fallback::PendingDownload);
    return false;
  }
  // Small uploads share a slot, so that a step with several does not wait for its own.
  PinnedRing::Slot* slot = uploads_.current();
  if (!slot || !uploads_.isPending(*slot)) uploaded_ = 0;
  uint64_t offset = alignedLike(addresses.begin, uploaded_);
  if (!slot || offset + size > fieldsOf(slot->buffer).size) {
    if (slot) uploads_.fence(*slot);
    const Options& options = attachment_.options();
    const uint64_t shared = std::min(uint64_t{1} << 20, options.ringCap / options.ringDepth / 2);
    offset = alignedLike(addresses.begin, 0);
    slot = acquireOrCount(uploads_, graphs_, std::max(offset + size, shared));
    if (!slot) return false;
  }
  uploaded_ = offset + size;

  AccessList(attachment_, Actor::Host)
      .pointer(source, Mode::Read, size, target)
      .bytes(slot->buffer, Mode::Write, {offset, size}, "ring slot")
      .check(kRingCopy);
  submit(std::memcpy(api().base(slot->buffer) + offset, source, size));
  uploads_.noteUse(*slot);
  return true;
}

}  // namespace hostfence::ggml
