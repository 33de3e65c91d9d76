#include "ggml/process.h"

#include <unistd.h>

#include <cerrno>

#include "core/text.h"

namespace hostfence::ggml {

Process& Process::get() {
  static auto* const process = new Process;
  return *process;
}

Process::Process() : reporter_(Reporter::ofProcess()) {
  reporter_.extendWith([this](json::Object& report) {
    const std::lock_guard lock(mutex_);
    std::vector<std::string> backends;
    for (const BackendSummary& summary : summaries_) backends.push_back(summary.toJson().str());
    report.nested("backends", json::array(backends));
    if (!whyNotAttached_.empty()) report.text("notAttached", whyNotAttached_);
  });
}

BackendSummary& Process::summaryOf(const std::string& device, bool acceptsHostBuffers) {
  const std::lock_guard lock(mutex_);
  for (BackendSummary& summary : summaries_) {
    if (summary.name() == device) return summary;
  }
  if (options().protect) {
    const std::string name = printable(device);
    const std::string policy =
        inputs() == Inputs::Ring ? "ring" : std::string(nameOf(inputs())) + " policy";
    tell("the " + policy + " is engaged on " + name +
         (acceptsHostBuffers ? "" : ", which does not compute on host buffers"));
  }
  return summaries_.emplace_back(device, acceptsHostBuffers);
}

void Process::noteNotAttached(const std::string& reason) {
  {
    const std::lock_guard lock(mutex_);
    if (!whyNotAttached_.empty()) return;
    whyNotAttached_ = reason;
  }
  reporter_.save();
  const std::string problem =
      "cannot attach to " + printable(program_invocation_short_name) + ": " + printable(reason);
  if (options().protect) {
    tell(problem + ". It would run unprotected, so it is stopped");
    _exit(kExitNothingChecked);
  }
  if (options().reportDir.empty()) tell(problem);
}

}  // namespace hostfence::ggml
