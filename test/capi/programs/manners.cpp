// manners NAME: what the library promises its caller, through the C++ header. With no name, lists
// them. Each exits 0 and prints nothing if it holds.
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <hostfence.hpp>
#include <map>
#include <set>
#include <stdexcept>
#include <string>
#include <vector>

#include "driver.h"

namespace {

namespace hf = hostfence;
using Strings = std::vector<std::string>;

#define REFUSED(cause, ...) \
  EXPECT((__VA_ARGS__) == HOSTFENCE_MISUSE && strstr(hostfence_last_error(), cause))

// A context that keeps its findings, with one stream and one buffer.
struct Checked {
  Strings findings;
  hf::Context owner{"sanitize=1",
                    [](void* self, const hostfence_finding* found) {
                      static_cast<Checked*>(self)->findings.push_back(
                          std::string(found->kind) + " " + found->buffer + " " + found->earlier.on +
                          " " + found->later.on + " " + std::to_string(found->count));
                    },
                    this};
  hostfence_context* context = owner.get();
  std::array<char, 16> bytes{};
  hf::Buffer buffer{context, bytes.data(), bytes.size(), HOSTFENCE_MEMORY_HOST, "bytes"};
  hf::Stream stream{context, nullptr, "null stream"};

  hostfence_status submit() const { return stream.access({hf::reads(bytes.data(), 4)}); }
  hostfence_status store() const {
    return hostfence_write(context, HOSTFENCE_HOST, bytes.data(), 4, "");
  }
};

void contextsAreIndependent() {
  Checked one;
  Checked other;
  const hf::Buffer same(other.context, one.bytes.data(), 4, HOSTFENCE_MEMORY_HOST, "same");
  OK(one.submit());
  OK(hostfence_write(other.context, HOSTFENCE_HOST, one.bytes.data(), 4, ""));
  OK(other.stream.sync());
  for (volatile int i = 0; i < 2; i = i + 1) EXPECT(one.store() == HOSTFENCE_FOUND);
  OK(one.stream.sync());
  OK(one.store());
  EXPECT(one.findings == Strings{"write-after-read bytes null stream host 1",
                                 "write-after-read bytes null stream host 2"});
  EXPECT(other.findings.empty());
}

void contextsObeyTheEnvironment() {
  EXPECT(hostfence_default() == nullptr && hostfence_version() == HOSTFENCE_API_VERSION);
  const hf::Context off;
  EXPECT(off && off.get() == nullptr);
  OK(hostfence_access(off.get(), nullptr, nullptr, 5, nullptr));
  setenv("SANITIZE", "1", 1);
  const auto ignore = [](void*, const hostfence_finding*) {};
  EXPECT(hf::Context(nullptr, ignore).get() != nullptr);
  EXPECT(hf::Context("sanitize=0", ignore).get() == nullptr);
  REFUSED("unknown option 'colour'", hf::Context("colour=1").status());
  REFUSED("cannot read absent/file", hf::Context("suppressions=absent/file").status());
  REFUSED("cannot write absent/file", hf::Context("trace=absent/file").status());
  REFUSED("cannot write absent/file", hf::Context("report=absent/file").status());
}

void aCallbackMayCallItsContext() {
  static hostfence_context* context = nullptr;
  static std::string report;
  const auto onFinding = [](void*, const hostfence_finding* found) {
    EXPECT(strstr(found->text, "Fix: ") && strstr(found->json, "\"waitedFor\":0"));
    OK(hostfence_report(context, [](void*, const char* json) { report = json; }, nullptr));
  };
  const hf::Context owner("sanitize=1", onFinding);
  context = owner.get();
  const hf::Stream stream(context, &report, "stream");
  hf::HostMemory memory(context, 4, "memory");
  OK(memory.guard(HOSTFENCE_GUARD_TRAP));
  OK(stream.access({hf::reads(memory.get(), 4)}));
  *static_cast<volatile char*>(memory.get()) = 1;
  EXPECT(report.empty());  // Not from the signal handler.
  EXPECT(stream.sync() == HOSTFENCE_FOUND &&
         report.find("\"guard\":\"trap\"") != std::string::npos);
}

void misuseIsAStatus() {
  Checked checked;
  hostfence_context* context = checked.context;
  char* bytes = checked.bytes.data();
  const void* host = HOSTFENCE_HOST;
  REFUSED("hostfence_read: 0x", hostfence_read(context, host, &checked, 1, ""));
  REFUSED("is in no declared buffer", hostfence_read(context, host, bytes + 16, 1, ""));
  REFUSED("outside buffer 'bytes'", hostfence_read(context, host, bytes + 8, 9, ""));
  REFUSED("past 2^63", hostfence_read(context, host, bytes + 8, SIZE_MAX, ""));
  REFUSED("is not declared", hostfence_read(context, bytes, bytes, 1, ""));
  REFUSED("ranges are NULL", hostfence_access(context, host, nullptr, 1, ""));
  const auto access = [&](hostfence_range range) { return checked.stream.access({range}); };
  REFUSED("past 2^63", access({bytes + 8, SIZE_MAX - 4, 1, 0, "", 0, {}, {}}));
  REFUSED("unknown flag", access({bytes, 0, 1, 4, "", 0, {}, {}}));
  REFUSED("at most 4 strides", access({bytes, 0, 1, 0, "", 5, {}, {}}));
  OK(hostfence_read(context, host, nullptr, 0, nullptr));

  const auto declare = [&](const void* base, size_t size) {
    return hostfence_declare_buffer(context, base, size, HOSTFENCE_MEMORY_DEVICE, "new");
  };
  REFUSED("'new' overlaps 'bytes'", declare(bytes + 15, 4));
  REFUSED("'new' overlaps 'bytes'", declare(&checked, sizeof checked));
  REFUSED("address is NULL", declare(nullptr, 4));
  REFUSED("past the end of memory", declare(&checked, SIZE_MAX));
  REFUSED("must be its start", hostfence_declare_free(context, bytes + 1));
  REFUSED("a trap needs memory from", checked.buffer.guard(HOSTFENCE_GUARD_TRAP));
  REFUSED("not from hostfence_host_alloc", hostfence_host_free(context, bytes));
  REFUSED("declared already", hostfence_declare_stream(context, nullptr, "again"));
  REFUSED("the host is no stream", hostfence_record(context, bytes, host));
  REFUSED("output is NULL", hostfence_create(nullptr, nullptr, nullptr, nullptr));
  void* memory = bytes;
  EXPECT(hostfence_host_alloc(context, SIZE_MAX, "", &memory) == HOSTFENCE_NO_MEMORY && !memory);
  EXPECT(checked.findings.empty());

  hostfence_context* gone = hf::Context("sanitize=1", [](void*, const hostfence_finding*) {}).get();
  REFUSED("destroyed", hostfence_check(gone));
  REFUSED("destroyed", hostfence_destroy(gone));
  REFUSED("another kind", hostfence_ring_sync(reinterpret_cast<hostfence_ring*>(context)));
}

void theVirtualDeviceRefusesMisuse() {
  REFUSED("timing must be", hf::VirtualDevice("timing=soon").status());
  const hf::VirtualDevice device;
  const hf::VirtualStream stream(device);
  const hf::VirtualEvent foreign{hf::VirtualDevice()};
  REFUSED("another device", hostfence_virtual_record(foreign.get(), stream.get()));
  REFUSED("address is NULL", hostfence_virtual_copy(stream.get(), nullptr, &device, 1));
  REFUSED("handle is NULL", hostfence_virtual_stream_sync(nullptr));
  OK(hostfence_virtual_event_poll(foreign.get()));

  const auto waitForItself = [](const void* own) {
    REFUSED("a kernel must not",
            hostfence_virtual_stream_sync(*static_cast<hostfence_virtual_stream* const*>(own)));
    throw 1;
  };
  const void* own = stream.get();
  OK(hostfence_virtual_launch(stream.get(), waitForItself, static_cast<const void*>(&own),
                              sizeof own));
  EXPECT(hostfence_virtual_stream_sync(stream.get()) == HOSTFENCE_FAILED);
  EXPECT(strstr(hostfence_last_error(), "a kernel threw") != nullptr);
}

void onlyATrapInstallsAHandler() {
  const auto handler = [] {
    struct sigaction current{};
    sigaction(SIGSEGV, nullptr, &current);
    return current.sa_handler;
  };
  const auto original = handler();
  Checked checked;
  const hf::HostMemory memory(checked.context, 4, "memory");
  OK(checked.stream.access({hf::writes(memory.get(), 4)}));
  OK(checked.submit());
  EXPECT(handler() == original);
  OK(memory.guard(HOSTFENCE_GUARD_TRAP));
  EXPECT(handler() != original);
  OK(checked.stream.sync());
}

void guardsCanBeChanged() {
  Checked checked;
  OK(checked.submit());
  checked.bytes[0] = 1;
  EXPECT(checked.buffer.guard(HOSTFENCE_GUARD_NONE) == HOSTFENCE_FOUND);
  checked.bytes[0] = 2;
  OK(checked.buffer.guard(HOSTFENCE_GUARD_COMPARE));
  checked.bytes[0] = 3;
  EXPECT(checked.stream.sync() == HOSTFENCE_FOUND && checked.findings.size() == 2);
}

void bothAddressesOfATrapAreOneBuffer() {
  Checked checked;
  const hf::HostMemory memory(checked.context, 8, "memory");
  char* host = static_cast<char*>(memory.get());
  void* forDriver = hostfence_device_address(host + 4);
  EXPECT(forDriver != host + 4 && hostfence_device_address(&checked) == &checked);
  OK(checked.stream.access({hf::reads(forDriver, 4)}));
  OK(hostfence_write(checked.context, HOSTFENCE_HOST, host, 4, ""));
  EXPECT(hostfence_write(checked.context, HOSTFENCE_HOST, host + 4, 1, "") == HOSTFENCE_FOUND);
  OK(checked.stream.sync());
}

void ownersEndWhatTheyBegan() {
  Checked checked;
  {
    const hf::Event event(checked.context, &checked);
    OK(checked.submit());
    OK(event.record(checked.stream));
  }
  OK(hostfence_wait(checked.context, HOSTFENCE_HOST,
                    &checked));  // Forgotten, so it orders nothing.
  hf::Buffer moved = std::move(checked.buffer);
  EXPECT(checked.findings.empty());
  moved = hf::Buffer();
  EXPECT(checked.submit() == HOSTFENCE_FOUND);
  EXPECT(checked.findings == Strings{"free-in-flight bytes null stream host 1",
                                     "use-after-free bytes host null stream 1"});
  checked.buffer = {checked.context, checked.bytes.data(), 4, HOSTFENCE_MEMORY_HOST, "again"};
  OK(checked.store());
}

struct Ringed {
  hf::VirtualDevice device;
  hf::VirtualStream stream{device};
  Pool pool{device.get(), 8, 0, 0, 0, 0};
  hostfence_ring_callbacks callbacks = poolCallbacks;
  hf::Ring ring;

  void open(const char* options) { ring = hf::Ring(nullptr, callbacks, &pool, options); }
  hf::Slot slot() const { return {ring, 4, stream.get()}; }
};

void theRingRefusesMisuse() {
  static Ringed* self = nullptr;
  Ringed it;
  self = &it;
  REFUSED("all six callbacks", hf::Ring(nullptr, {}, nullptr).status());
  REFUSED("1 to 64", hf::Ring(nullptr, poolCallbacks, nullptr, "ring_depth=0").status());
  it.callbacks.wait = [](void* pool, void* event) {
    REFUSED("must not call its own ring", hostfence_ring_sync(self->ring.get()));
    return poolWait(pool, event);
  };
  it.open(nullptr);
  REFUSED("no slot is acquired", hostfence_ring_release(it.ring.get(), it.stream.get()));
  {
    const hf::Slot held = it.slot();
    REFUSED("not the start of a slot", hostfence_ring_release_slot(it.ring.get(), &it, nullptr));
    REFUSED("memory is NULL", hostfence_ring_release_slot(it.ring.get(), nullptr, nullptr));
    REFUSED("has not been released", hostfence_ring_destroy(it.ring.get()));
  }
  OK(hostfence_ring_sync(it.ring.get()));
  OK(it.ring.reset());
  EXPECT(it.pool.waits == 1 && it.pool.bytes == 0);

  it.pool.room = 0;
  it.open(nullptr);
  EXPECT(it.slot().status() == HOSTFENCE_NO_MEMORY);
  self = nullptr;
}

void expectNeitherReusedNorFreed(Ringed& it, const char* cause) {
  it.open("ring_depth=1");
  void* memory = it.slot().data();
  EXPECT(it.slot().status() == HOSTFENCE_FAILED && strstr(hostfence_last_error(), cause));
  EXPECT(it.ring.reset() == HOSTFENCE_FAILED && it.pool.bytes == 4);
  poolDeallocate(&it.pool, memory);
}

void aSlotWhoseWaitFailedIsNeitherReusedNorFreed() {
  std::array<Ringed, 2> rings;
  rings[0].callbacks.wait = [](void*, void*) { return 700; };
  expectNeitherReusedNorFreed(rings[0], "wait returned 700");
  rings[1].callbacks.wait = [](void*, void*) -> int { throw std::runtime_error("device lost"); };
  expectNeitherReusedNorFreed(rings[1], "device lost");
}

// The first fence fails, so the upload from its slot is still pending while twelve more follow.
void expectToGoOn(Ringed& it, size_t depth) {
  it.open(("ring_depth=" + std::to_string(depth)).c_str());
  std::array<int, 13> seen{};
  std::vector<void*> slots;
  for (int step = 0; step < 13; ++step) {
    hf::Slot slot = it.slot();
    OK(slot.status());
    *static_cast<int*>(slots.emplace_back(slot.data())) = step + 1;
    OK(hostfence_virtual_copy(it.stream.get(), &seen.at(step), slot.data(), sizeof(int)));
    EXPECT(slot.reset() == (step == 0 ? HOSTFENCE_FAILED : HOSTFENCE_OK));
  }
  EXPECT(strstr(hostfence_last_error(), "has no fence") != nullptr);
  OK(hostfence_ring_sync(it.ring.get()));
  EXPECT(seen == std::array{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13});
  EXPECT(std::count(slots.begin(), slots.end(), slots[0]) == 1);
  EXPECT(std::set(slots.begin(), slots.end()).size() == 1 + depth);
  EXPECT(it.ring.reset() == HOSTFENCE_FAILED && it.pool.bytes == 4 && it.pool.events == 0);
  poolDeallocate(&it.pool, slots[0]);
}

void aFailedFenceCostsOnlyItsSlot() {
  static bool hasFailed = false;
  for (const size_t depth : {1, 2, 3}) {
    std::array<Ringed, 2> rings;
    rings[0].callbacks.record = [](void* pool, void* event, void* stream) {
      return std::exchange(hasFailed, true) ? poolRecord(pool, event, stream) : 1;
    };
    rings[1].callbacks.create_event = [](void* pool) {
      return std::exchange(hasFailed, true) ? poolCreateEvent(pool) : nullptr;
    };
    for (Ringed& it : rings) {
      hasFailed = false;
      expectToGoOn(it, depth);
    }
  }
}

// Uploads tokens, positions and a mask at each of six steps, under the checker, with room for that
// many slots. Returns the pool as it was after the last step.
Pool stepWithThreeSlots(const char* options, int room) {
  constexpr std::array<size_t, 3> kSizes{16, 32, 256};
  Checked checked;
  Ringed it;
  it.pool.room = room;
  const hf::Stream stream(checked.context, it.stream.get(), "uploads");
  it.ring = hf::Ring(checked.context, poolCallbacks, &it.pool, options);
  std::array<char, 18> seen{};
  const hf::Buffer target(checked.context, seen.data(), 18, HOSTFENCE_MEMORY_DEVICE, "seen");
  char count = 0;
  for (size_t step = 0; step < 6; ++step) {
    std::array<void*, 3> slots{};
    for (size_t i = 0; i < 3; ++i) OK(hostfence_ring_acquire(it.ring.get(), kSizes[i], &slots[i]));
    for (size_t i = 0; i < 3; ++i) {
      memset(slots[i], ++count, kSizes[i]);
      copyAsync(checked.context, it.stream.get(), &seen.at(3 * step + i), slots[i], 1);
    }
    OK(hostfence_ring_release(it.ring.get(), it.stream.get()));
  }
  const Pool pool = it.pool;
  OK(it.ring.reset());
  EXPECT(seen ==
         std::array<char, 18>{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18});
  EXPECT(checked.findings.empty() && it.pool.bytes == 0 && it.pool.events == 0);
  return pool;
}

void aThreadMayHoldSeveralSlots() {
  constexpr size_t kOneStep = 16 + 32 + 256;
  const Pool roomy = stepWithThreeSlots(nullptr, 9);
  EXPECT(roomy.peakBytes == 2 * kOneStep && roomy.waits == 3 * (6 - 2));
  EXPECT(stepWithThreeSlots("ring_depth=6", 18).waits == 0);
  EXPECT(stepWithThreeSlots("ring_cap=0", 9).peakBytes == kOneStep);
  EXPECT(stepWithThreeSlots("ring_cap=260", 9).peakBytes == kOneStep + 16 + 32);
  EXPECT(stepWithThreeSlots(nullptr, 3).peakBytes == kOneStep);
}

void slotsAreReleasedOneByOneToo() {
  Ringed it;
  it.open("ring_depth=1");
  hf::Slot outer = it.slot();
  void* inner = it.slot().data();
  // The inner slot's end has left the outer one held, and so not to be had.
  EXPECT(inner != outer.data() && it.slot().data() == inner);
  void* memory = outer.data();
  OK(outer.reset());
  EXPECT(it.slot().data() == memory);
}

void spareSlotsMakeRoomForAFurtherOne() {
  Ringed it;
  it.pool.room = 2;
  it.open(nullptr);
  void* first = it.slot().data();
  const hf::Slot second = it.slot();
  EXPECT(second.data() != first && it.pool.room == 0);
  const hf::Slot further = it.slot();
  EXPECT(further && it.slot().status() == HOSTFENCE_NO_MEMORY);
}

void aThreadThatNeverReleasesIsRefused() {
  Ringed it;
  it.pool.room = 99;
  it.open(nullptr);
  void* memory = nullptr;
  for (int i = 0; i < 64; ++i) OK(hostfence_ring_acquire(it.ring.get(), 4, &memory));
  REFUSED("holds 64 slots", hostfence_ring_acquire(it.ring.get(), 4, &memory));
  OK(hostfence_ring_release(it.ring.get(), it.stream.get()));
}

bool isMapped(void* memory) { return msync(memory, 1, MS_ASYNC) == 0; }

void* allocated() {
  void* memory = nullptr;
  OK(hostfence_host_alloc(nullptr, 4, "", &memory));
  return memory;
}

bool staysMappedOnceFreed(void* memory) {
  OK(hostfence_host_free(nullptr, memory));
  return isMapped(memory);
}

void pendingWorkKeepsOnlyWhatItMayUseMapped() {
  const hf::VirtualDevice device;
  const hf::VirtualStream stream(device);
  const hf::VirtualStream other(device);
  // The device's thread starts here, so that its stack cannot take an address that is freed below.
  OK(hostfence_virtual_stream_sync(stream.get()));
  void* source = allocated();
  void* bystander = allocated();
  int target = 0;
  *static_cast<int*>(source) = 7;
  OK(hostfence_virtual_copy(stream.get(), &target, source, sizeof target));
  EXPECT(staysMappedOnceFreed(source) && !staysMappedOnceFreed(bystander));
  EXPECT(!staysMappedOnceFreed(allocated()));

  // A kernel may use whatever there was at its launch.
  const auto idle = [](const void*) {};
  void* older = allocated();
  OK(hostfence_virtual_launch(stream.get(), idle, nullptr, 0));
  void* newer = allocated();
  OK(hostfence_virtual_launch(other.get(), idle, nullptr, 0));
  EXPECT(staysMappedOnceFreed(older) && staysMappedOnceFreed(newer));
  EXPECT(!staysMappedOnceFreed(allocated()));
  OK(hostfence_virtual_stream_sync(other.get()));
  EXPECT(isMapped(older) && !isMapped(newer));
  OK(hostfence_virtual_stream_sync(stream.get()));
  EXPECT(target == 7 && !isMapped(older) && !isMapped(source));
}

}  // namespace

#define PROMISE(name) {#name, name}

int main(int argc, char** argv) try {
  const std::map<std::string, void (*)()> promises{
      PROMISE(contextsAreIndependent),
      PROMISE(contextsObeyTheEnvironment),
      PROMISE(aCallbackMayCallItsContext),
      PROMISE(misuseIsAStatus),
      PROMISE(theVirtualDeviceRefusesMisuse),
      PROMISE(onlyATrapInstallsAHandler),
      PROMISE(guardsCanBeChanged),
      PROMISE(bothAddressesOfATrapAreOneBuffer),
      PROMISE(ownersEndWhatTheyBegan),
      PROMISE(theRingRefusesMisuse),
      PROMISE(aSlotWhoseWaitFailedIsNeitherReusedNorFreed),
      PROMISE(aFailedFenceCostsOnlyItsSlot),
      PROMISE(aThreadMayHoldSeveralSlots),
      PROMISE(slotsAreReleasedOneByOneToo),
      PROMISE(spareSlotsMakeRoomForAFurtherOne),
      PROMISE(aThreadThatNeverReleasesIsRefused),
      PROMISE(pendingWorkKeepsOnlyWhatItMayUseMapped)};
  if (argc == 2) {
    promises.at(argv[1])();
  } else {
    for (const auto& [name, run] : promises) puts(name.c_str());
  }
  return 0;
} catch (...) {
  return 3;
}
