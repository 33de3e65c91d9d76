#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>

#include "base/json.h"
#include "core/sanitizer.h"
#include "process/report_files.h"
#include "process/verdict.h"

namespace hostfence {

// A sanitizer inside a program, and what its findings do there: they count in the process's
// verdict, and are then printed and saved. Thread-safe.
class Reporter final : public Sanitizer::Witness {
 public:
  enum class Role : uint8_t {
    // In a native program a finding is printed at once, and ends the process unless it keeps going.
    Stops,
    // In Node a finding counts until a test claims it, and is printed when `showUnclaimed` is
    // called.
    Claimable,
    // A C context's callback takes its findings, which are then the program's own business.
    Taken,
  };

  struct Settings {
    Role role = Role::Stops;
    // Is told each finding with its position in the report, repeats too. It runs under the lock.
    std::function<void(const Finding& finding, size_t position)> listener = nullptr;
    // Whether `hostfence run` hears of it only once it has a finding, as a test's own sanitizer
    // does.
    bool isIncidental = false;
  };

  // The one that ggml's hooks and the C API's default context share. Made on first use and never
  // destroyed, because the program's destructors still call them. Ends the process if the options
  // are bad.
  static Reporter& ofProcess();
  static Reporter* ofProcessIfStarted();

  // Throws std::invalid_argument if a file that the options name cannot be used.
  Reporter(Options options, Settings settings);
  ~Reporter() override;
  Reporter(const Reporter&) = delete;
  Reporter& operator=(const Reporter&) = delete;

  const Options& options() const { return options_; }
  // With checking off there is no sanitizer.
  Sanitizer* sanitizer() const { return sanitizer_.get(); }
  // The current call, with its stack if there is memory for one. Null when checking is off.
  CallRef call(const char* name) const noexcept;

  // Submits and waits are counted with checking off too.
  void countSubmit();
  void countWait() { ++waits_; }
  void countRingBytes(int64_t change);

  // Each attachment may add keys of its own to the saved reports.
  using Extension = std::function<void(json::Object& report)>;
  void extendWith(Extension extension);

  Report report() const;
  // A harness may kill the program at any time, so the report is kept on disk as it goes.
  void save() noexcept;
  // Takes a last look at the guards, and writes the final report. Happens at exit at the latest.
  // With no call it looks only at what the traps have seen, for when guarded memory may be gone.
  void finish(const CallRef& call) noexcept;

  // The role `Claimable` has these functions. Each takes a finding's position in the report.
  void claim(size_t position);
  void markShown(size_t position);
  void showUnclaimed() noexcept;

  void onDropped(const char* function, const CallRef& call) noexcept override;

 private:
  // A finding that counts against the process.
  struct Standing {
    bool isShown = false;
    bool isSaved = false;  // The file that `hostfence run` reads has the finding.
  };

  void onSuspicion() noexcept override;
  void onSettled() noexcept override;
  void onLost() noexcept override;
  void onFinding(const Finding& finding, size_t position) override;

  static void finishAll();
  RecursiveMutex& mutex() const { return sanitizer_ ? sanitizer_->mutex() : mutexWhenOff_; }
  void charge(verdict::Charge kind, int64_t change, bool isUnsaved = true) const noexcept;
  bool stopsAtFindings() const { return settings_.role == Role::Stops && !options_.keepGoing; }
  bool addToJournal(const Finding& finding, size_t position, bool isNew) const noexcept;
  bool isFirstOfGroup(const Finding& finding);
  void startAfreshInChild();
  void saveOwn(const Report& report);
  void saveForRun(Report report);
  json::Object extended(const Report& report) const;

  const Options options_;
  const Settings settings_;
  const bool hasLedger_;
  std::shared_ptr<Sanitizer> sanitizer_;
  std::atomic<uint64_t> submits_{0};
  std::atomic<uint64_t> waits_{0};
  std::atomic<int64_t> ringBytes_{0};
  std::atomic<int64_t> peakRingBytes_{0};

  mutable RecursiveMutex mutexWhenOff_;
  bool isSuspicious_ = false;  // A finding has been counted but not yet described.
  uint64_t lostFindings_ = 0;
  std::map<size_t, Standing> standing_;
  std::set<std::string> shownGroups_;
  std::vector<Dropped> dropped_;
  int64_t unsavedDropped_ = 0;
  bool isForkedChild_ = false;
  // A forked child reports only if it goes on to have something to report.
  bool isSilent_;
  bool isFinished_ = false;
  bool hasToldOfFailure_ = false;
  std::optional<OwnReportFile> ownFile_;
  std::optional<RunReportFile> runFile_;
  std::vector<Extension> extensions_;
  std::optional<ForkWatch> forkWatch_;
};

}  // namespace hostfence
