#pragma once

#include <sys/types.h>

#include <atomic>
#include <memory>
#include <mutex>
#include <string>

#include "core/sanitizer.h"

namespace hostfence::ggml {

// The options, the sanitizer and the report of the program that hostfence is loaded into.
class Process {
 public:
  // Made on first use and never destroyed, because the program's destructors still call ggml.
  // Ends the process if the options are bad.
  static Process& get();
  static Process* ifStarted();

  const Options& options() const { return options_; }
  Inputs inputs() const { return options_.inputs.value_or(Inputs::Direct); }
  // Null when checking is off.
  Sanitizer* sanitizer() const { return sanitizer_.get(); }
  // The current call, with its stack. Null when checking is off.
  CallRef call(const char* name) const;

  // These count with checking off too.
  void countSubmit();
  void countWait() { ++waits_; }
  void countRingBytes(int64_t change);

  void noteAttached();
  void noteNotAttached(std::string reason);
  void finish();

 private:
  explicit Process(Options options);
  void onFinding(const Finding& finding);
  Report report() const;
  void save(const Report& report);

  const Options options_;
  const pid_t pid_;
  std::string reportName_;
  std::shared_ptr<Sanitizer> sanitizer_;
  std::atomic<uint64_t> submits_{0};
  std::atomic<uint64_t> waits_{0};
  std::atomic<int64_t> ringBytes_{0};
  std::atomic<int64_t> peakRingBytes_{0};
  std::mutex saveMutex_;
  size_t savedFindings_ = 0;
  std::string whyNotAttached_;
};

}  // namespace hostfence::ggml
