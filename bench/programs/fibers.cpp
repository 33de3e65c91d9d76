// fibers WORKLOAD PERIODS: each stream as a fiber of ThreadSanitizer. This file is linked with that
// runtime but not instrumented, so only the workload's own accesses cost anything.

#include <array>

#include "workload.h"

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming)
extern "C" {
void __tsan_init();
void* __tsan_get_current_fiber();
void* __tsan_create_fiber(unsigned flags);
void __tsan_switch_to_fiber(void* fiber, unsigned flags);
void __tsan_acquire(void* address);
void __tsan_release(void* address);
void __tsan_read_range(void* address, size_t size);
void __tsan_write_range(void* address, size_t size);
}

static bool foundRace = false;
extern "C" void __tsan_on_report(void* /*report*/) { foundRace = true; }
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  __tsan_init();
  const bench::Workload workload(argv[1], argv[2]);
  std::vector<std::vector<char>> buffers;
  buffers.reserve(workload.bufferSizes.size());
  for (const size_t size : workload.bufferSizes) buffers.emplace_back(size);
  std::vector<uint64_t> events(workload.events);
  const std::array<void*, bench::kStreams> fibers{__tsan_get_current_fiber(),
                                                  __tsan_create_fiber(0), __tsan_create_fiber(0)};

  workload.measure(foundRace, [&](const bench::Event& event, size_t /*position*/) {
    // A stream's work follows the host, and the host does not follow the stream.
    constexpr unsigned kOrdered = 0;
    constexpr unsigned kUnordered = 1;
    using Op = bench::Event::Op;
    if (event.on != 0) {
      __tsan_switch_to_fiber(fibers[event.on], event.op == Op::Access ? kOrdered : kUnordered);
    }
    if (event.op == Op::Record) __tsan_release(&events[event.event]);
    if (event.op == Op::Wait) __tsan_acquire(&events[event.event]);
    for (const auto [isWrite, buffer, offset, size] : event.ranges) {
      (isWrite ? __tsan_write_range : __tsan_read_range)(&buffers[buffer][offset], size);
    }
    if (event.on != 0) __tsan_switch_to_fiber(fibers[0], kUnordered);
  });
}
