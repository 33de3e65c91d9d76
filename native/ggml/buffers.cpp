#include "ggml/buffers.h"

#include <mutex>
#include <optional>

#include "ggml/process.h"
#include "ggml/side_table.h"
#include "ggml/tensors.h"
#include "ggml/virtual/memory.h"

namespace hostfence::ggml {
namespace {

struct KnownBuffer {
  Buffer* buffer;
  BufferId id;
  BufferTable original;
  std::span<const std::byte> hostBytes;  // Empty for device memory.
};

using Known = SideTable<Buffer, KnownBuffer>;

BufferTable originalOf(Buffer* buffer) { return Known::get().find(buffer)->original; }

void fill(Buffer* buffer, Tensor* tensor, uint8_t value, size_t offset, size_t size) {
  checkHost("ggml_backend_tensor_memset",
            AccessList(Actor::Host).part(*tensor, Mode::Write, offset, size));
  originalOf(buffer).fill(buffer, tensor, value, offset, size);
}

void set(Buffer* buffer, Tensor* tensor, const void* from, size_t offset, size_t size) {
  checkHost("ggml_backend_tensor_set",
            AccessList(Actor::Host).part(*tensor, Mode::Write, offset, size));
  originalOf(buffer).set(buffer, tensor, from, offset, size);
}

void get(Buffer* buffer, const Tensor* tensor, void* to, size_t offset, size_t size) {
  checkHost("ggml_backend_tensor_get",
            AccessList(Actor::Host).part(*tensor, Mode::Read, offset, size));
  originalOf(buffer).get(buffer, tensor, to, offset, size);
}

bool copy(Buffer* buffer, const Tensor* from, Tensor* to) {
  // If it is refused, ggml falls back on `get` and `set`, which do their own checking.
  if (!originalOf(buffer).copy(buffer, from, to)) return false;
  checkHost("ggml_backend_tensor_copy",
            AccessList(Actor::Host).tensor(*from, Mode::Read).tensor(*to, Mode::Write));
  return true;
}

void clear(Buffer* buffer, uint8_t value) {
  // llama.cpp clears its KV cache under its own warm-up, whose results it then discards. That is
  // a race by the rules, and would be the first finding of every run.
  if (isHost(buffer->type) || Process::get().options().checkDeviceClears) {
    checkHost("ggml_backend_buffer_clear",
              AccessList(Actor::Host).bytes(buffer, Mode::Write, {0, buffer->size}, "the buffer"));
  }
  originalOf(buffer).clear(buffer, value);
}

void guardHostMemory(Sanitizer& sanitizer, const KnownBuffer& known) {
  if (const auto allocation = virtualAllocationOf(known.buffer)) {
    sanitizer.guard(known.id, allocation->hostMapping());
  } else if (known.buffer->usage == Usage::Weights) {
    sanitizer.guard(known.id, ByteSource());  // Too large to copy at every submit.
  } else {
    sanitizer.guard(known.id, [bytes = known.hostBytes] { return bytes; });
  }
}

BufferId adopt(Buffer* buffer) {
  static constinit std::mutex mutex;
  const std::lock_guard lock(mutex);
  Sanitizer& sanitizer = *Process::get().sanitizer();
  if (const auto known = Known::get().find(buffer)) {
    if (buffer->table.set == set) return known->id;
    // An unhooked table means a new buffer at the address of one whose free went unseen.
    sanitizer.forgetBuffer(known->id);
  }

  const BufferId id = sanitizer.addBuffer(buffer->type->table.name(buffer->type), buffer->size);
  auto known = std::make_shared<KnownBuffer>(KnownBuffer{buffer, id, buffer->table, {}});
  if (isHost(buffer->type)) {
    known->hostBytes = {buffer->table.base(buffer), buffer->size};
    guardHostMemory(sanitizer, *known);
  }
  Known::get().put(buffer, known);

  BufferTable& table = buffer->table;
  table.set = set;
  hookSlot(table.fill, fill);
  hookSlot(table.get, get);
  hookSlot(table.copy, copy);
  hookSlot(table.clear, clear);
  table.set2d = table.get2d = nullptr;
  return id;
}

std::optional<BufferId> idOf(Buffer* buffer, Actor actor) {
  if (!Process::get().sanitizer() || (actor == Actor::Host && buffer->table.set != set)) return {};
  const auto known = buffer->table.set == set ? Known::get().find(buffer) : nullptr;
  return known ? known->id : adopt(buffer);
}

Buffer* hostBufferAt(const std::byte* address) {
  if (Buffer* pinned = virtualHostBufferAt(address)) return pinned;
  const auto known = Known::get().findIf([&](const KnownBuffer& candidate) {
    const std::span<const std::byte> bytes = candidate.hostBytes;
    return std::less_equal()(bytes.data(), address) &&
           std::less()(address, bytes.data() + bytes.size());
  });
  return known ? known->buffer : nullptr;
}

// All memory outside ggml's buffers, with addresses for offsets. No guard can watch it.
BufferId programMemory(Sanitizer& sanitizer) {
  static const BufferId id = [&] {
    const BufferId added = sanitizer.addBuffer("the program's own memory", uint64_t{1} << 63);
    sanitizer.guard(added, ByteSource());
    return added;
  }();
  return id;
}

}  // namespace

AccessList& AccessList::graph(const Graph& graph) {
  if (!Process::get().sanitizer()) return *this;
  forEachTouch(graph, [&](const Touch& touch) {
    const std::optional<BufferId> id = idOf(bufferOf(*touch.tensor), actor_);
    if (!id) return;
    const Footprint exact = footprintOf(*touch.tensor);
    accesses_.push_back({*id, touch.mode, touch.indexed ? exact.blurred() : exact,
                         labelOf(*touch.tensor), touch.op});
  });
  return *this;
}

AccessList& AccessList::tensor(const Tensor& tensor, Mode mode) {
  // ggml copies a tensor as one block, gaps included.
  return part(tensor, mode, 0, footprintOf(tensor).span().size());
}

AccessList& AccessList::part(const Tensor& tensor, Mode mode, uint64_t offset, uint64_t size) {
  Buffer* buffer = bufferOf(tensor);
  return bytes(buffer, mode, {offsetIn(buffer, tensor.data) + offset, size}, labelOf(tensor));
}

AccessList& AccessList::bytes(Buffer* buffer, Mode mode, const Footprint& footprint,
                              std::string label) {
  if (const std::optional<BufferId> id = idOf(buffer, actor_)) {
    accesses_.push_back({*id, mode, footprint, std::move(label), {}});
  }
  return *this;
}

AccessList& AccessList::pointer(const void* address, Mode mode, uint64_t size,
                                const Tensor& tensor) {
  Sanitizer* sanitizer = Process::get().sanitizer();
  if (!sanitizer) return *this;
  const auto* start = static_cast<const std::byte*>(address);
  const std::string label = "host copy of " + labelOf(tensor);
  Buffer* buffer = hostBufferAt(start);
  // Drivers read a pageable source during the call; only a pinned one is read later.
  const bool isPinned = buffer && buffer->type->device;
  if (mode == Mode::Read && !isPinned) return *this;
  if (buffer) return bytes(buffer, mode, {offsetIn(buffer, start), size}, label);
  accesses_.push_back(
      {programMemory(*sanitizer), mode, {reinterpret_cast<uintptr_t>(start), size}, label, {}});
  return *this;
}

void checkHost(const char* call, const AccessList& list) {
  const Process& process = Process::get();
  if (list.accesses().empty()) return;
  process.sanitizer()->access(kHost, list.accesses(), process.call(call));
}

void onBufferFree(Buffer* buffer) {
  const auto known = Known::get().take(buffer);
  if (!known) return;
  const Process& process = Process::get();
  process.sanitizer()->free(known->id, process.call("ggml_backend_buffer_free"));
  process.sanitizer()->forgetBuffer(known->id);
}

}  // namespace hostfence::ggml
