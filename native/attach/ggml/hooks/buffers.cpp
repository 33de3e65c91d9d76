#include "attach/ggml/hooks/buffers.h"

#include <algorithm>

#include "attach/ggml/abi/api.h"
#include "attach/ggml/graph/tensors.h"
#include "attach/ggml/hooks/hooks.h"
#include "attach/ggml/tracking/access_list.h"
#include "attach/ggml/tracking/process.h"
#include "attach/ggml/tracking/shield.h"
#include "attach/ggml/tracking/side_table.h"
#include "attach/ggml/virtual/memory.h"
#include "core/report/suppressions.h"
#include "platform/fork.h"

namespace hostfence::ggml {
namespace {

using Known = SideTable<Buffer, KnownBuffer>;

BufferTable originalOf(Buffer* buffer) { return Known::get().find(buffer)->original; }

// The safe policies make a blocking call wait for downloads into the host memory that it touches. A
// backend that makes the call is carrying out work in its own order, and must not wait for itself.
void awaitDownloads(const Tensor& tensor, size_t offset, size_t size, const void* callersSide) {
  if (!Process::get().addsWaits() || DeclaredWork::depth > 0) return;
  if (isOnHost(tensor)) waitForDownloadsTo(addressesOf(tensor.data + offset, size));
  if (callersSide) waitForDownloadsTo(addressesOf(callersSide, size));
}

void fill(Buffer* buffer, Tensor* tensor, uint8_t value, size_t offset, size_t size) {
  awaitDownloads(*tensor, offset, size, nullptr);
  checkHost("ggml_backend_tensor_memset",
            AccessList(Actor::Host).part(*tensor, Mode::Write, offset, size));
  originalOf(buffer).fill(buffer, tensor, value, offset, size);
}

void set(Buffer* buffer, Tensor* tensor, const void* from, size_t offset, size_t size) {
  awaitDownloads(*tensor, offset, size, from);
  checkHost("ggml_backend_tensor_set", AccessList(Actor::Host)
                                           .pointer(from, Mode::Read, size, *tensor)
                                           .part(*tensor, Mode::Write, offset, size));
  originalOf(buffer).set(buffer, tensor, from, offset, size);
}

void get(Buffer* buffer, const Tensor* tensor, void* to, size_t offset, size_t size) {
  awaitDownloads(*tensor, offset, size, to);
  checkHost("ggml_backend_tensor_get", AccessList(Actor::Host)
                                           .part(*tensor, Mode::Read, offset, size)
                                           .pointer(to, Mode::Write, size, *tensor));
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
  if (Process::get().addsWaits() && DeclaredWork::depth == 0) waitForUsersOf(buffer);
  const Footprint whole(0, fieldsOf(buffer).size);
  checkHost(kGgmlClear, AccessList(Actor::Host).bytes(buffer, Mode::Write, whole, "the buffer"));
  originalOf(buffer).clear(buffer, value);
}

GuardKind guardHostMemory(Sanitizer& sanitizer, BufferId id, Buffer* buffer, Range addresses) {
  const GuardKind strongest = Process::get().options().guard;
  const GuardKind comparing = std::min(strongest, GuardKind::Compare);
  if (const auto allocation = virtualAllocationOf(buffer)) {
    sanitizer.guard(id, allocation->hostMapping());
    return allocation->hostMapping()->trappable() ? strongest : comparing;
  }
  if (fieldsOf(buffer).usage == Usage::Weights) {
    sanitizer.guard(id, ByteSource());  // Too large to copy at every submit.
    return GuardKind::None;
  }
  const std::span bytes(reinterpret_cast<const std::byte*>(addresses.begin), addresses.size());
  sanitizer.guard(id, [bytes] { return bytes; });
  return comparing;
}

// The slots of `table` that are not hooked yet are newer than those in `original`: a buffer type
// that builds on another replaces some after that one has allocated.
void hookTable(BufferTable& table, BufferTable& original) {
  const auto hook = [&](auto slot, auto replacement) {
    if (table.*slot == replacement) return;
    original.*slot = table.*slot;
    hookSlot(table.*slot, replacement);
  };
  hook(&BufferTable::fill, fill);
  hook(&BufferTable::set, set);
  hook(&BufferTable::get, get);
  hook(&BufferTable::copy, copy);
  hook(&BufferTable::clear, clear);
  // ggml then makes the plain calls instead, which is slower, and only the checker must see them
  // all.
  if (!Process::get().sanitizer()) return;
  table.set2d = table.get2d = table.setMany = table.getMany = table.copyMany = nullptr;
}

}  // namespace

bool KnownBuffer::holdsWeights() const { return fieldsOf(buffer_).usage == Usage::Weights; }

std::shared_ptr<const Tracked> KnownBuffer::tracked() const {
  const std::lock_guard lock(mutex_);
  return tracked_;
}

std::shared_ptr<const Tracked> KnownBuffer::track() {
  const std::lock_guard lock(mutex_);
  if (tracked_) return tracked_;
  Sanitizer& sanitizer = *Process::get().sanitizer();
  Tracked made{{}, api().typeName(fieldsOf(buffer_).type), fieldsOf(buffer_).size, std::nullopt};
  made.id = sanitizer.addBuffer(made.name, made.size);
  if (!hostAddresses.empty())
    made.guard = guardHostMemory(sanitizer, made.id, buffer_, hostAddresses);
  return tracked_ = std::make_shared<Tracked>(std::move(made));
}

std::shared_ptr<KnownBuffer> hookBuffer(Buffer* buffer) {
  Sanitizer* sanitizer = Process::get().sanitizer();
  if (!buffer || (!sanitizer && !Process::get().addsWaits())) return nullptr;
  static constinit Mutex mutex;
  const std::lock_guard lock(mutex);
  BufferTable table = tableOf(buffer);
  if (!table.set || !table.base) return nullptr;
  auto known = Known::get().find(buffer);
  if (known && table.set == set) return known;

  // With no slot hooked, it is a new buffer at the address of one whose free went unseen.
  if (known && table.clear != clear) {
    if (const auto tracked = known->tracked()) sanitizer->forgetBuffer(tracked->id);
    known = nullptr;
  }
  auto hooked = std::make_shared<KnownBuffer>(buffer);
  if (known) hooked->original = known->original;
  hookTable(table, hooked->original);
  hooked->hostAddresses = hostAddressesOf(buffer);
  hooked->isPinned = isPinned(buffer);
  Known::get().put(buffer, hooked);
  setTable(buffer, table);
  return hooked;
}

std::shared_ptr<KnownBuffer> hostBufferAt(Range addresses) {
  return Known::get().findIf([&](const KnownBuffer& known) {
    return known.hostAddresses.begin <= addresses.begin && addresses.end <= known.hostAddresses.end;
  });
}

void onBufferFree(Buffer* buffer) {
  if (buffer && Process::get().addsWaits()) waitForUsersOf(buffer);
  const auto known = Known::get().take(buffer);
  const auto tracked = known ? known->tracked() : nullptr;
  if (!tracked) return;
  const Process& process = Process::get();
  const char* call = "ggml_backend_buffer_free";
  attempt(call, [&] { process.sanitizer()->free(tracked->id, process.call(call)); });
  // Whatever has become of the check, no guard may go on reading this memory.
  attempt(call, [&] { process.sanitizer()->forgetBuffer(tracked->id); });
}

}  // namespace hostfence::ggml
