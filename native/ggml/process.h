#pragma once

#include <atomic>
#include <list>
#include <memory>
#include <mutex>
#include <string>

#include "core/sanitizer.h"
#include "ggml/backend_summary.h"

namespace hostfence::ggml {

// The options, the sanitizer and the report of the program that hostfence is loaded into.
class Process {
 public:
  // Made on first use and never destroyed, because the program's destructors still call ggml.
  // Ends the process if the options are bad.
  static Process& get();
  static Process* ifStarted();

  const Options& options() const { return options_; }
  Inputs inputs() const {
    const bool needsRing = options_.hostCompute || options_.protect;
    return options_.inputs.value_or(needsRing ? Inputs::Ring : Inputs::Direct);
  }
  // Under every policy but `direct`, hostfence adds the waits that the program leaves out.
  bool addsWaits() const { return inputs() != Inputs::Direct; }
  // Null when checking is off.
  Sanitizer* sanitizer() const { return sanitizer_.get(); }
  // The current call, with its stack. Null when checking is off.
  CallRef call(const char* name) const;

  // These count with checking off too.
  // `isNews` says that the report has changed in more than its counts.
  void countSubmit(bool isNews);
  void countWait() { ++waits_; }
  void countRingBytes(int64_t change);

  // The one for a device's backends, which lasts as long as the process.
  BackendSummary& summaryOf(const std::string& device, bool acceptsHostBuffers);

  void noteAttached() { save(); }
  // With `protect`, this ends the process.
  void noteNotAttached(const std::string& reason);
  // A harness may kill the program at any time, so the report is kept on disk as it goes.
  void save() { save(report()); }
  void finish();

 private:
  explicit Process(Options options);
  void startReport();
  void onFinding(const Finding& finding);
  Report report() const;
  void save(const Report& report);

  const Options options_;
  std::string reportName_;
  // A forked child reports only if it goes on to use ggml.
  std::atomic<bool> reports_{true};
  std::shared_ptr<Sanitizer> sanitizer_;
  std::atomic<uint64_t> submits_{0};
  std::atomic<uint64_t> waits_{0};
  std::atomic<int64_t> ringBytes_{0};
  std::atomic<int64_t> peakRingBytes_{0};
  std::mutex saveMutex_;
  size_t savedFindings_ = 0;
  std::string whyNotAttached_;
  std::list<BackendSummary> summaries_;  // The list is guarded by `saveMutex_`.
};

}  // namespace hostfence::ggml
