#include "attach/ggml/tracking/access_list.h"

#include <algorithm>
#include <atomic>

#include "attach/ggml/graph/tensors.h"
#include "attach/ggml/tracking/process.h"
#include "attach/ggml/tracking/shield.h"

namespace hostfence::ggml {
namespace {

constinit std::atomic<bool> streamUsedProgramMemory{false};

// All memory outside ggml's buffers, with addresses for offsets. No guard can watch it.
std::shared_ptr<const Tracked> programMemory() {
  static const auto* const tracked = [] {
    Sanitizer& sanitizer = *Process::get().sanitizer();
    Tracked made{{}, "the program's own memory", uint64_t{1} << 63, GuardKind::None};
    made.id = sanitizer.addBuffer(made.name, made.size);
    sanitizer.guard(made.id, ByteSource());
    return new std::shared_ptr<const Tracked>(std::make_shared<Tracked>(std::move(made)));
  }();
  return *tracked;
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
  if (!Process::get().sanitizer()) return *this;
  return orLeaveOut([&] {
    forEachTouch(graph, [&](const Touch& touch) {
      orLeaveOut([&] {
        const Tracked* buffer = trackedOf(bufferOf(*touch.tensor));
        if (!buffer) return;
        const Footprint exact = footprintOf(*touch.tensor);
        addWithin(*buffer, touch.mode, touch.indexed ? exact.blurred() : exact, *touch.tensor).op +=
            touch.op;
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
    if (const Tracked* tracked = trackedOf(buffer))
      addWithin(*tracked, mode, {offsetIn(buffer, tensor.data) + offset, size}, tensor);
  });
}

AccessList& AccessList::bytes(Buffer* buffer, Mode mode, const Footprint& footprint,
                              std::string_view label) noexcept {
  return orLeaveOut([&] {
    if (const Tracked* tracked = trackedOf(buffer)) add(tracked->id, mode, footprint, label);
  });
}

AccessList& AccessList::pointer(const void* address, Mode mode, uint64_t size,
                                const Tensor& tensor) noexcept {
  return orLeaveOut([&] {
    if (!Process::get().sanitizer() || size == 0) return;
    const auto start = reinterpret_cast<uintptr_t>(address);
    const auto buffer = hostBufferAt({start, start + size});
    // Drivers read a pageable source during the call; only a pinned one is read later.
    if (actor_ == Actor::Stream && mode == Mode::Read && !(buffer && buffer->isPinned)) return;
    if (!buffer && actor_ == Actor::Stream) streamUsedProgramMemory = true;
    const Tracked* tracked = buffer                    ? trackedOf(buffer.get())
                             : streamUsedProgramMemory ? use(programMemory())
                                                       : nullptr;
    const uint64_t offset = start - (buffer ? buffer->hostAddresses.begin : 0);
    if (tracked) appendLabel(add(tracked->id, mode, {offset, size}, "host copy of ").label, tensor);
  });
}

// The checker would refuse the whole list for one access that is outside its buffer.
Access& AccessList::addWithin(const Tracked& buffer, Mode mode, const Footprint& footprint,
                              const Tensor& tensor) {
  if (footprint.span().end > buffer.size) refuseAsOutside(tensor);
  Access& access = add(buffer.id, mode, footprint, {});
  appendLabel(access.label, tensor);
  return access;
}

Access& AccessList::add(BufferId buffer, Mode mode, const Footprint& footprint,
                        std::string_view label) {
  if (size_ == accesses_.size()) accesses_.emplace_back();
  Access& access = accesses_[size_++];
  access.buffer = buffer;
  access.mode = mode;
  access.footprint = footprint;
  access.label.clear();
  access.op.clear();
  if (!label.empty()) access.label = label;
  return access;
}

AccessList& AccessList::clear() {
  size_ = 0;
  buffers_.clear();
  seen_.clear();
  whyLeftOut_ = nullptr;
  return *this;
}

const Tracked* AccessList::trackedOf(Buffer* buffer) {
  if (!Process::get().sanitizer()) return nullptr;
  const auto seen = std::find_if(seen_.begin(), seen_.end(),
                                 [&](const auto& entry) { return entry.first == buffer; });
  if (seen != seen_.end()) return seen->second;
  return seen_.emplace_back(buffer, trackedOf(hookBuffer(buffer).get())).second;
}

const Tracked* AccessList::trackedOf(KnownBuffer* known) {
  if (!known) return nullptr;
  return use(actor_ == Actor::Stream ? known->track() : known->tracked());
}

const Tracked* AccessList::use(std::shared_ptr<const Tracked> tracked) {
  const Tracked* kept = tracked.get();
  if (kept && std::find(buffers_.begin(), buffers_.end(), tracked) == buffers_.end()) {
    buffers_.push_back(std::move(tracked));
  }
  return kept;
}

void checkHost(const char* call, const AccessList& list) noexcept {
  if (DeclaredWork::depth > 0) return;
  attempt(call, [&] {
    const Process& process = Process::get();
    if (!list.accesses().empty())
      process.sanitizer()->access(kHost, list.accesses(), process.call(call));
    list.requireWhole();
  });
}

}  // namespace hostfence::ggml
