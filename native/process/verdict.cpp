#include "process/verdict.h"

#include <array>
#include <atomic>

#include "platform/file.h"
#include "platform/fork.h"
#include "platform/process.h"

namespace hostfence::verdict {
namespace {

using Look = void (*)();
using Counts = std::array<std::atomic<int64_t>, 2>;  // A `Charge` is the index.
static_assert(std::atomic<int64_t>::is_always_lock_free);

constinit Counts ownCounts{};
constinit std::atomic<Counts*> ledger{nullptr};
constinit Mutex setUpMutex;
constinit std::string* ledgerFolder = nullptr;  // The name is never destroyed.
constinit Look takeLastLook = nullptr;
// A child that was made without the C library's fork has had no chance to start afresh.
constinit std::atomic<uint64_t> owner{0};

std::atomic<int64_t>& countOf(Counts& counts, Charge charge) {
  return counts[static_cast<size_t>(charge)];
}

void lookIfOwner() {
  if (owner == processId()) takeLastLook();
}

int overrule(int code) {
  if (owner != processId()) return code;
  if (countOf(ownCounts, Charge::Finding) > 0) return kExitFinding;
  return code == 0 && countOf(ownCounts, Charge::Dropped) != 0 ? kExitNothingChecked : code;
}

}  // namespace

void decideAtExit(void (*lastLook)()) {
  if (owner != 0) return;
  runAtExit({lookIfOwner, overrule});
  const std::lock_guard lock(setUpMutex);
  static const ForkWatch* watch = nullptr;  // The watch is never destroyed.
  if (watch) return;
  watch = new ForkWatch({{}, {}, [] {
                           owner = processId();
                           for (auto& each : ownCounts) each = 0;
                         }});
  takeLastLook = lastLook;
  owner = processId();
}

void count(Charge charge, int64_t change) noexcept { countOf(ownCounts, charge) += change; }

void stop(bool aborts) noexcept {
  if (aborts) abortAtOnce();
  exitAtOnce(kExitFinding);
}

bool joinRun(const std::string& folder) {
  const std::lock_guard lock(setUpMutex);
  if (ledgerFolder) return *ledgerFolder == folder;
  void* counts = File::mapShared(folder + "/ledger", sizeof(Counts));
  if (!counts) return false;
  ledger = static_cast<Counts*>(counts);
  ledgerFolder = new std::string(folder);
  return true;
}

void countUnsaved(Charge charge, int64_t change) noexcept {
  if (Counts* counts = ledger; counts && change != 0) countOf(*counts, charge) += change;
}

}  // namespace hostfence::verdict
