#pragma once

#include <atomic>
#include <list>
#include <string>

#include "attach/ggml/tracking/backend_summary.h"
#include "platform/fork.h"
#include "process/reporter.h"

namespace hostfence::ggml {

// The ggml program that hostfence is in: its policy, and its part of the process's report.
class Process {
 public:
  // Made on first use and never destroyed, because the program's destructors still call ggml.
  static Process& get();

  Reporter& reporter() const { return reporter_; }
  const Options& options() const { return reporter_.options(); }
  // Both are null when checking is off.
  Sanitizer* sanitizer() const { return reporter_.sanitizer(); }
  CallRef call(const char* name) const { return reporter_.call(name); }

  Inputs inputs() const {
    const bool needsRing = options().hostCompute || options().protect;
    return options().inputs.value_or(needsRing ? Inputs::Ring : Inputs::Direct);
  }
  // Under every policy but `direct`, hostfence adds the waits that the program leaves out.
  bool addsWaits() const { return inputs() != Inputs::Direct; }

  // Such a callback may read any result of a graph. It counts from then on, for every scheduler.
  void noteEvalCallback() { hasEvalCallback_ = true; }
  bool hasEvalCallback() const { return hasEvalCallback_; }

  // The one for a device's backends, which lasts as long as the process.
  BackendSummary& summaryOf(const BackendSummary::Facts& device);
  // Prints a line in a server's log. Under `hostfence run`, the closing lines say the same.
  void logIfProtecting(const std::string& line) const;
  // With `protect`, this ends the process.
  void noteNotAttached(const std::string& reason);
  // For a catch block: something of ggml's is left without its hooks. With `protect`, this ends the
  // process too.
  void noteNotHooked(const char* call) noexcept;

 private:
  Process();

  Reporter& reporter_;
  std::atomic<bool> hasEvalCallback_{false};
  Mutex mutex_;
  std::string whyNotAttached_;
  std::list<BackendSummary> summaries_;
};

}  // namespace hostfence::ggml
