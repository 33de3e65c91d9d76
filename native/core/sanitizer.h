#pragma once

#include <exception>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/check/checker.h"
#include "core/guard/guard.h"
#include "core/host_functions.h"
#include "core/options.h"
#include "core/report/advisor.h"
#include "core/report/finding_log.h"
#include "core/trace/trace_writer.h"
#include "platform/fork.h"

namespace hostfence {

// The checker's side of an event: all that a wait for the event orders.
struct Recording {
  Clock clock;
  uint64_t event = 0;  // A trace that is being written gives the event this number.
};

// The checker together with the guards that feed it raw accesses. Thread-safe: all host threads
// share its one host clock. Must be owned by a shared_ptr.
//
// Callers keep two rules, which the guards depend on: declare work before handing it to a device,
// and declare a host wait only after it has really finished.
class Sanitizer : public std::enable_shared_from_this<Sanitizer> {
 public:
  // When a trapped access becomes a finding.
  enum class RawAccesses : uint8_t {
    AtFault,     // At once, with the native stack of the access.
    AtNextCall,  // A signal handler cannot read the stack of every language.
  };

  // Is told of races, under the lock and perhaps in a signal handler. Describing a race allocates,
  // reads files and may fail. So the witness first hears that there is one, and then either that
  // all has been described or suppressed, or that this has failed.
  class Witness {
   public:
    virtual ~Witness() = default;
    // May come several times before one of the next two. Those also come with no suspicion before.
    virtual void onSuspicion() noexcept = 0;
    virtual void onSettled() noexcept = 0;
    virtual void onLost() noexcept = 0;
    // Each finding with its position in the report, repeats too. It may ask for the report or end
    // the process.
    virtual void onFinding(const Finding& finding, size_t position) = 0;
    // Says that the exception being handled kept a call of `function` from being checked. `call`
    // may be null.
    virtual void onDropped(const char* function, const CallRef& call) noexcept = 0;
  };

  // Throws std::invalid_argument if the options name suppressions or a trace that cannot be used.
  Sanitizer(const Options& options, RawAccesses rawAccesses, Witness& witness);

  BufferId addBuffer(const std::string& name, uint64_t size);
  // Guards memory that hostfence allocated. Both replace a guard that the buffer has.
  void guard(BufferId buffer, const std::shared_ptr<Mapping>& mapping,
             GuardKind strongest = GuardKind::Trap);
  // Guards other host memory. With no source, its pending bytes are counted as unguarded.
  void guard(BufferId buffer, ByteSource source);
  // Ends a buffer's guard, for memory that is watched as part of another buffer.
  void unguard(BufferId buffer);
  void forgetBuffer(BufferId buffer);

  StreamId addStream(const std::string& name);
  void closeStream(StreamId stream);

  // Reports the raw accesses since the previous call. Every method that takes a call does this.
  void enter(const CallRef& call);
  // The same, even if the compare guards' allowance would put that off.
  void lookEverywhere(const CallRef& call);
  // Reports only those that a trap has seen, and so reads none of the guarded memory.
  void reportTrapped(const CallRef& call);
  // Both return false, having declared nothing, if there was a finding and `keepGoing` is off.
  // With `heldBack`, the accesses are made whatever they race with, and their findings go there.
  bool access(StreamId on, Accesses accesses, const CallRef& call,
              std::vector<Finding>* heldBack = nullptr);
  bool free(BufferId buffer, const CallRef& call);

  // Reports a race that a front door has found by itself. No trace has it.
  void declare(Finding finding);
  // Counts the races that this thread's calls have met, suppressed ones too.
  static uint64_t racesOnThisThread();

  // Call the first when a host function is submitted, and the others around it, on its own thread.
  void expectHostFunction();
  void beginHostFunction(HostFunctions::Running& function, const CallRef& call);
  void endHostFunction(const HostFunctions::Running& function, const CallRef& call);

  // Use it under `mutex()`.
  Advisor& advisor() { return advisor_; }

  void record(StreamId stream, Recording& event);
  bool isPending(const Recording& event) const;
  // Returns whether the host had pending work to wait for.
  bool wait(StreamId on, const Recording& event, const CallRef& call);

  // Tells the report that the ring's memory grew or shrank.
  void addRingBytes(int64_t bytes);
  Report report() const;
  Finding findingAt(size_t position) const;
  size_t pendingRanges();
  // For a forked child, whose pending work is its parent's and whose findings are not.
  void forgetFindings();
  // The witness keeps its own state under this lock too.
  RecursiveMutex& mutex() const { return mutex_; }

 private:
  struct RawAccess {
    Access access;
    std::vector<Finding> findings;
  };

  // A guarded buffer, and a point up to which the host is about to have waited for work in it.
  struct Due {
    BufferId buffer;
    Clock::Entry entry;
  };

  class Inquiry;

  void addGuard(BufferId buffer, const std::shared_ptr<Mapping>& trappable, ByteSource source);
  void guardSubmit(StreamId stream, Tick tick, Accesses accesses);
  std::vector<Due> guardsDueAt(const Clock& event);

  void reportRawAccesses(const CallRef& call, bool mustSweep = false);
  RawAccess checkRaw(BufferId buffer, Mode mode, const Footprint& bytes, GuardKind guard);
  void reportRaw(RawAccess raw, const CallRef& call, const CallRef& previousCall);
  template <typename Look>
  void reportChanges(BufferId buffer, const CallRef& call, Look look);
  void compare(BufferId buffer, const RangeSet& window, const CallRef& call);
  Mapping::Passage onHit(BufferId buffer, const Mapping::Hit& hit) noexcept;
  bool checkHit(BufferId buffer, Guard& guard, const Mapping::Hit& hit);
  void emit(Finding finding, bool isTraced = true);

  const Options options_;
  const RawAccesses rawAccesses_;
  Witness& witness_;
  const std::vector<Suppression> rules_;

  mutable RecursiveMutex mutex_;
  Advisor advisor_{options_};
  Checker checker_;
  HostFunctions hostFunctions_;
  Guard::Shared ofGuards_;
  IdMap<BufferId, Guard> guards_;
  std::vector<RawAccess> deferred_;  // Trapped, and waiting to learn the next call.
  FindingLog log_;
  std::optional<TraceWriter> trace_;
  uint64_t emitted_ = 0;
  uint64_t stepsTaken_ = 0;  // Less those that calls have made up for.
  int64_t ringBytes_ = 0;
  Stats stats_;
};

// The lock, for as long as a method may find a race. Its end tells the witness how that went.
class Sanitizer::Inquiry {
 public:
  explicit Inquiry(Sanitizer& sanitizer) : sanitizer_(sanitizer), lock_(sanitizer.mutex_) {}
  ~Inquiry() {
    if (std::uncaught_exceptions() > exceptions_) {
      sanitizer_.witness_.onLost();
    } else if (sanitizer_.deferred_.empty()) {
      sanitizer_.witness_.onSettled();
    }
  }
  Inquiry(const Inquiry&) = delete;
  Inquiry& operator=(const Inquiry&) = delete;

 private:
  Sanitizer& sanitizer_;
  std::lock_guard<RecursiveMutex> lock_;
  int exceptions_ = std::uncaught_exceptions();
};

}  // namespace hostfence
