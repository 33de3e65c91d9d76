#include "ggml/access_list.h"

#include <algorithm>
#include <atomic>

#include "ggml/process.h"
#include "ggml/tensors.h"

namespace hostfence::ggml {
namespace {

constinit std::atomic<bool> streamUsedProgramMemory{false};

// All memory outside ggml's buffers, with addresses for offsets. No guard can watch it.
std::shared_ptr<const Tracked> programMemory() {
  static const auto* const tracked = [] {
    Sanitizer& sanitizer = *Process::get().sanitizer();
    Tracked made{{}, "the program's own memory", GuardKind::None};
    made.id = sanitizer.addBuffer(made.name, uint64_t{1} << 63);
    sanitizer.guard(made.id, ByteSource());
    return new std::shared_ptr<const Tracked>(std::make_shared<Tracked>(std::move(made)));
  }();
  return *tracked;
}

}  // namespace

AccessList& AccessList::graph(const Graph& graph) {
  if (!Process::get().sanitizer()) return *this;
  forEachTouch(graph, [&](const Touch& touch) {
    const std::optional<BufferId> id = idOf(bufferOf(*touch.tensor));
    if (!id) return;
    const Footprint exact = footprintOf(*touch.tensor);
    Access& access = add(*id, touch.mode, touch.indexed ? exact.blurred() : exact, {});
    appendLabel(access.label, *touch.tensor);
    access.op += touch.op;
  });
  return *this;
}

AccessList& AccessList::tensor(const Tensor& tensor, Mode mode) {
  if (!idOf(bufferOf(tensor))) return *this;
  // ggml copies a tensor as one block, gaps included.
  return part(tensor, mode, 0, footprintOf(tensor).span().size());
}

AccessList& AccessList::part(const Tensor& tensor, Mode mode, uint64_t offset, uint64_t size) {
  Buffer* buffer = bufferOf(tensor);
  if (const std::optional<BufferId> id = idOf(buffer)) {
    appendLabel(add(*id, mode, {offsetIn(buffer, tensor.data) + offset, size}, {}).label, tensor);
  }
  return *this;
}

AccessList& AccessList::bytes(Buffer* buffer, Mode mode, const Footprint& footprint,
                              std::string_view label) {
  if (const std::optional<BufferId> id = idOf(buffer)) add(*id, mode, footprint, label);
  return *this;
}

AccessList& AccessList::pointer(const void* address, Mode mode, uint64_t size,
                                const Tensor& tensor) {
  if (!Process::get().sanitizer() || size == 0) return *this;
  const auto start = reinterpret_cast<uintptr_t>(address);
  const auto buffer = hostBufferAt({start, start + size});
  // Drivers read a pageable source during the call; only a pinned one is read later.
  if (actor_ == Actor::Stream && mode == Mode::Read && !(buffer && buffer->isPinned)) return *this;
  if (!buffer && actor_ == Actor::Stream) streamUsedProgramMemory = true;
  const std::optional<BufferId> id = buffer                    ? idOf(buffer.get())
                                     : streamUsedProgramMemory ? use(programMemory())
                                                               : std::nullopt;
  const uint64_t offset = start - (buffer ? buffer->hostAddresses.begin : 0);
  if (id) appendLabel(add(*id, mode, {offset, size}, "host copy of ").label, tensor);
  return *this;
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
  ids_.clear();
  return *this;
}

std::optional<BufferId> AccessList::idOf(Buffer* buffer) {
  if (!Process::get().sanitizer()) return std::nullopt;
  const auto seen = std::find_if(ids_.begin(), ids_.end(),
                                 [&](const auto& entry) { return entry.first == buffer; });
  if (seen != ids_.end()) return seen->second;
  return ids_.emplace_back(buffer, idOf(hookBuffer(buffer).get())).second;
}

std::optional<BufferId> AccessList::idOf(KnownBuffer* known) {
  if (!known) return std::nullopt;
  return use(actor_ == Actor::Stream ? known->track() : known->tracked());
}

std::optional<BufferId> AccessList::use(std::shared_ptr<const Tracked> tracked) {
  if (!tracked) return std::nullopt;
  const BufferId id = tracked->id;
  if (std::find(buffers_.begin(), buffers_.end(), tracked) == buffers_.end()) {
    buffers_.push_back(std::move(tracked));
  }
  return id;
}

void checkHost(const char* call, const AccessList& list) {
  const Process& process = Process::get();
  if (list.accesses().empty() || DeclaredWork::depth > 0) return;
  process.sanitizer()->access(kHost, list.accesses(), process.call(call));
}

}  // namespace hostfence::ggml
