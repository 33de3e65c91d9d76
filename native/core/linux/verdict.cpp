#include "core/verdict.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <cstdio>
#include <cstdlib>

#include "core/fork.h"
#include "core/linux/file.h"

namespace hostfence::verdict {
namespace {

using Look = void (*)();
using Counts = std::array<std::atomic<int64_t>, 2>;  // By `Charge`.
static_assert(std::atomic<int64_t>::is_always_lock_free);

constinit Counts ownCounts{};
constinit std::atomic<Counts*> ledger{nullptr};
constinit Mutex setUpMutex;
constinit std::string* ledgerFolder = nullptr;  // Never destroyed.
constinit Look takeLastLook = nullptr;
// A child that was made without the C library's fork has had no chance to start afresh.
constinit std::atomic<pid_t> owner{0};

std::atomic<int64_t>& countOf(Counts& counts, Charge charge) {
  return counts[static_cast<size_t>(charge)];
}

void overrule(int status, void* /*unused*/) {
  const bool found = countOf(ownCounts, Charge::Finding) > 0;
  if (!found && (status != 0 || countOf(ownCounts, Charge::Dropped) == 0)) return;
  // A program whose output is a closed pipe must not die of that before it has its verdict.
  std::signal(SIGPIPE, SIG_IGN);
  std::fflush(nullptr);
  _exit(found ? kExitFinding : kExitNothingChecked);
}

[[gnu::destructor]] void atExit() {
  if (owner != getpid()) return;
  takeLastLook();
  // Registered this late, it runs after every other destructor.
  if (on_exit(overrule, nullptr) != 0) overrule(0, nullptr);
}

// The signal handlers and the exit handler must outlive a dlclose of the library that has them.
void stayLoaded() {
  Dl_info self{};
  if (dladdr(&owner, &self) != 0) dlopen(self.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
}

}  // namespace

void decideAtExit(void (*lastLook)()) {
  if (owner != 0) return;
  stayLoaded();
  const std::lock_guard lock(setUpMutex);
  static const ForkWatch* watch = nullptr;  // Never destroyed.
  if (watch) return;
  watch = new ForkWatch({{}, {}, [] {
                           owner = getpid();
                           for (auto& each : ownCounts) each = 0;
                         }});
  takeLastLook = lastLook;
  owner = getpid();
}

void count(Charge charge, int64_t change) noexcept { countOf(ownCounts, charge) += change; }

void stop(bool aborts) noexcept {
  if (aborts) std::abort();
  _exit(kExitFinding);
}

bool joinRun(const std::string& folder) {
  const std::lock_guard lock(setUpMutex);
  if (ledgerFolder) return *ledgerFolder == folder;
  const File file(open((folder + "/ledger").c_str(), O_RDWR | O_CLOEXEC));
  if (!file || file.size() < sizeof(Counts)) return false;
  void* counts =
      mmap(nullptr, sizeof(Counts), PROT_READ | PROT_WRITE, MAP_SHARED, file.descriptor(), 0);
  if (counts == MAP_FAILED) return false;
  ledger = static_cast<Counts*>(counts);
  ledgerFolder = new std::string(folder);
  return true;
}

void countUnsaved(Charge charge, int64_t change) noexcept {
  if (Counts* counts = ledger; counts && change != 0) countOf(*counts, charge) += change;
}

}  // namespace hostfence::verdict
