#include "attach/ggml/tracking/access_list.h"

#include <algorithm>

#include "attach/ggml/abi/api.h"
#include "attach/ggml/graph/tensors.h"

namespace hostfence::ggml {
namespace {

void startChecking(AddressBook& buffers, KnownBuffer& known) {
  known.name = api().typeName(fieldsOf(known.buffer).type);
  buffers.check(known);
  if (known.base == 0) return;
  // Weights are too large to copy at every submit, and a trap costs nothing.
  const bool isSpared = !known.mapping && fieldsOf(known.buffer).usage == Usage::Weights;
  buffers.guard(known, isSpared ? GuardKind::None : GuardKind::Trap);
}

void describe(Access& access, const Tensor& tensor, const Tensor* consumer = nullptr) {
  access.tensor = std::make_shared<const std::string>(describeTensor(tensor, consumer));
}

}  // namespace

template <typename Step>
AccessList& AccessList::orLeaveOut(Step step) noexcept {
  try {
    step();
  } catch (...) {
    if (!whyLeftOut_) whyLeftOut_ = std::current_exception();
  }
  return *this;
}

void AccessList::requireWhole() const {
  if (whyLeftOut_) std::rethrow_exception(whyLeftOut_);
}

AccessList& AccessList::graph(const Graph& graph) noexcept {
  if (!attachment_.sanitizer()) return *this;
  return orLeaveOut([&] {
    forEachUse(graph, [&](const TensorUse& use) {
      orLeaveOut([&] {
        const TrackedBuffer* buffer = trackedOf(bufferOf(*use.tensor));
        if (!buffer) return;
        const Footprint exact = footprintOf(*use.tensor);
        Access& access =
            addWithin(*buffer, use.mode, use.indexed ? exact.blurred() : exact, *use.tensor);
        access.op += use.op;
        // Describing all the thousands of a graph's accesses would double the cost of a submit.
        if (buffer->base != 0 && fieldsOf(bufferOf(*use.tensor)).usage != Usage::Weights)
          describe(access, *use.tensor, use.consumer);
      });
    });
  });
}

AccessList& AccessList::tensor(const Tensor& tensor, Mode mode) noexcept {
  return orLeaveOut([&] {
    // ggml copies a tensor as one block, gaps included.
    if (trackedOf(bufferOf(tensor))) part(tensor, mode, 0, footprintOf(tensor).span().size());
  });
}

AccessList& AccessList::part(const Tensor& tensor, Mode mode, uint64_t offset,
                             uint64_t size) noexcept {
  return orLeaveOut([&] {
    Buffer* buffer = bufferOf(tensor);
    if (const TrackedBuffer* tracked = trackedOf(buffer))
      describe(addWithin(*tracked, mode, {offsetIn(buffer, tensor.data) + offset, size}, tensor),
               tensor);
  });
}

AccessList& AccessList::bytes(Buffer* buffer, Mode mode, const Footprint& footprint,
                              std::string_view label) noexcept {
  return orLeaveOut([&] {
    if (const TrackedBuffer* tracked = trackedOf(buffer)) add(tracked->id, mode, footprint, label);
  });
}

AccessList& AccessList::pointer(const void* address, Mode mode, uint64_t size,
                                const Tensor& tensor) noexcept {
  return orLeaveOut([&] {
    if (!attachment_.sanitizer() || size == 0) return;
    const auto start = reinterpret_cast<uintptr_t>(address);
    const auto buffer = attachment_.hostBufferAt({start, start + size});
    // Drivers read a pageable source during the call; only a pinned one is read later.
    if (actor_ == Actor::Stream && mode == Mode::Read && !(buffer && buffer->isPinned)) return;
    const TrackedBuffer* tracked =
        buffer ? trackedOf(buffer) : keep(attachment_.programMemory(actor_ == Actor::Stream));
    const uint64_t offset = start - (buffer ? buffer->base : 0);
    if (!tracked) return;
    Access& access = add(tracked->id, mode, {offset, size}, "host copy of ");
    appendLabel(access.label, tensor);
    describe(access, tensor);
  });
}

// The checker would refuse the whole list for one access that is outside its buffer.
Access& AccessList::addWithin(const TrackedBuffer& buffer, Mode mode, const Footprint& footprint,
                              const Tensor& tensor) {
  if (footprint.span().end > buffer.size) refuseAsOutside(tensor);
  Access& access = add(buffer.id, mode, footprint, {});
  appendLabel(access.label, tensor);
  return access;
}

Access& AccessList::add(BufferId buffer, Mode mode, const Footprint& footprint,
                        std::string_view label) {
  Access& access = accesses_.add();
  access.buffer = buffer;
  access.mode = mode;
  access.footprint = footprint;
  access.label.clear();
  access.op.clear();
  access.tensor.reset();
  if (!label.empty()) access.label = label;
  return access;
}

AccessList& AccessList::clear() {
  accesses_.clear();
  buffers_.clear();
  seen_.clear();
  whyLeftOut_ = nullptr;
  return *this;
}

const TrackedBuffer* AccessList::trackedOf(Buffer* buffer) {
  if (!attachment_.sanitizer()) return nullptr;
  const auto seen = std::find_if(seen_.begin(), seen_.end(),
                                 [&](const auto& entry) { return entry.first == buffer; });
  if (seen != seen_.end()) return seen->second;
  return seen_.emplace_back(buffer, trackedOf(attachment_.adopt(buffer))).second;
}

const TrackedBuffer* AccessList::trackedOf(const std::shared_ptr<KnownBuffer>& known) {
  if (!known) return nullptr;
  Tracker& tracker = attachment_.tracker();
  const std::lock_guard lock(tracker.mutex());
  if (!known->isChecked && actor_ == Actor::Stream) startChecking(tracker.buffers(), *known);
  return known->isChecked ? keep(known) : nullptr;
}

const TrackedBuffer* AccessList::keep(std::shared_ptr<const TrackedBuffer> tracked) {
  const TrackedBuffer* kept = tracked.get();
  if (kept && std::find(buffers_.begin(), buffers_.end(), tracked) == buffers_.end()) {
    buffers_.push_back(std::move(tracked));
  }
  return kept;
}

void AccessList::check(const char* call) const noexcept {
  if (DeclaredWork::depth > 0) return;
  attachment_.attempt(call, [&] {
    if (!accesses().empty())
      attachment_.sanitizer()->access(kHost, accesses(), attachment_.call(call));
    requireWhole();
  });
}

}  // namespace hostfence::ggml
