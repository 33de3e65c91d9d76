#include "attach/runtime/model/overflow.h"

#include <algorithm>
#include <bit>

#include "attach/runtime/model/model.h"
#include "attach/runtime/model/own_calls.h"
#include "platform/host_memory.h"
#include "platform/process.h"

namespace hostfence::runtime {
namespace {

std::string inMebibytes(uint64_t bytes) {
  const uint64_t tenths = (bytes * 10 + (1 << 19)) >> 20;
  return std::to_string(tenths / 10) + "." + std::to_string(tenths % 10) + " MiB";
}

// No driver checks that the host has the pages, and the system counts one only once it is touched.
// So the room is also what there was before the first overflow, less all that has overflowed since.
uint64_t roomForOverflow(Model& model) {
  const uint64_t now = std::min(roomOnHost().value_or(0),
                                model.reporter().options().virtualHostMemory.value_or(UINT64_MAX));
  const uint64_t taken = model.memory.overflowBytes();
  if (taken == 0) model.roomBeforeOverflow = now;
  return std::min(now, model.roomBeforeOverflow - std::min(model.roomBeforeOverflow, taken));
}

// An allocator may try thousands of times, so the log thins out.
void logOverflow(uint64_t nth, const std::string& line) {
  constexpr uint64_t kAllUpTo = 16;
  if (nth <= kAllUpTo || std::has_single_bit(nth)) tell(line);
}

}  // namespace

bool allocateAsOverflow(ApiCall& call, void** output, uint64_t size) {
  Model& model = call.model();
  if (model.reporter().options().allocation != AllocationPolicy::Overflow) return false;
  const std::lock_guard oneAtATime(model.overflowMutex);
  // An allocation during a capture belongs to the graph, which managed memory cannot.
  if (model.locked([](Model& own) { return own.streams.isAnyCapturing(currentDevice); }))
    return false;
  const std::string misfit = std::string(call.name()) + " of " + inMebibytes(size) +
                             " did not fit on device " + std::to_string(currentDevice);
  const uint64_t room = model.locked(roomForOverflow);
  constexpr unsigned kAttachGlobally = 1;
  if (size > room ||
      !call.issue(ownCallsFor(call).allocateManaged, output, size_t{size}, kAttachGlobally)) {
    logOverflow(++model.tally.overflowsRefused,
                misfit + (size > room ? ", and the host has only " + inMebibytes(room) + " to spare"
                                      : ", and the runtime refused managed memory too"));
    return false;
  }
  // Without this advice, HIP keeps the memory coherent with the host, which is much slower.
  constexpr int kSetCoarseGrain = 100;
  if (call.isHip())
    call.issue("hipMemAdvise", *output, size_t{size}, kSetCoarseGrain, currentDevice);
  clearLastError(call);
  call.succeed();
  hasOverflowed = true;
  const uint64_t total = model.locked([&](Model& own) {
    own.memory.countAsOverflow(*own.memory.placeOf(*output).block);
    return own.memory.overflowBytes();
  });
  model.tally.peakOverflowBytes = std::max<uint64_t>(model.tally.peakOverflowBytes, total);
  logOverflow(++model.tally.overflows,
              misfit + ", so it is in managed memory, which now has " + inMebibytes(total));
  model.reporter().save();
  return true;
}

}  // namespace hostfence::runtime
