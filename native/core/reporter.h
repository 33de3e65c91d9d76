#pragma once

#include <sys/types.h>

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <string>

#include "core/json.h"
#include "core/sanitizer.h"

namespace hostfence {

inline constexpr int kExitUsage = 2;
inline constexpr int kExitFinding = 66;
inline constexpr int kExitNothingChecked = 69;

// A sanitizer inside a native program, and what its findings do there: they are printed, saved, and
// end the process. Thread-safe.
class Reporter {
 public:
  // The one that ggml's hooks and the C API's default context share. Made on first use and never
  // destroyed, because the program's destructors still call them. Ends the process if the options
  // are bad.
  static Reporter& ofProcess();

  // With `taker`, findings go there instead, and are the program's own business. Throws
  // std::invalid_argument if a file that the options name cannot be used.
  explicit Reporter(Options options, Sanitizer::Listener taker = nullptr);
  ~Reporter();
  Reporter(const Reporter&) = delete;
  Reporter& operator=(const Reporter&) = delete;

  const Options& options() const { return options_; }
  // Null when checking is off.
  Sanitizer* sanitizer() const { return sanitizer_.get(); }
  // The current call, with its stack. Null when checking is off.
  CallRef call(const char* name) const;

  // These count with checking off too.
  // `isNews` says that the report has changed in more than its counts.
  void countSubmit(bool isNews = false);
  void countWait() { ++waits_; }
  void countRingBytes(int64_t change);

  // Adds keys to each saved report.
  using Extension = std::function<void(json::Object& report)>;
  void extendWith(Extension extension);

  Report report() const;
  // A harness may kill the program at any time, so the report is kept on disk as it goes.
  void save() { save(report()); }
  // Takes a last look at the guards, and writes the final report. Happens at exit at the latest.
  void finish(const char* when);

 private:
  void startReport();
  void noticeFork();
  void onFinding(const Finding& finding);
  void save(const Report& report);

  const Options options_;
  const bool isTaken_;
  std::shared_ptr<Sanitizer> sanitizer_;
  // A forked child reports only if it goes on to make calls, which then make it the owner.
  std::atomic<pid_t> owner_{0};
  std::atomic<bool> finished_{false};
  std::atomic<uint64_t> submits_{0};
  std::atomic<uint64_t> waits_{0};
  std::atomic<int64_t> ringBytes_{0};
  std::atomic<int64_t> peakRingBytes_{0};
  std::mutex saveMutex_;
  std::string reportName_;
  size_t savedFindings_ = 0;
  Extension extension_;
};

}  // namespace hostfence
