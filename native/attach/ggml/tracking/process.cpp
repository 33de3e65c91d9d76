#include "attach/ggml/tracking/process.h"

#include <cstdlib>

#include "base/text.h"
#include "platform/process.h"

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

BackendSummary& Process::summaryOf(const BackendSummary::Facts& device) {
  const std::lock_guard lock(mutex_);
  for (BackendSummary& summary : summaries_) {
    if (summary.name() == device.name) return summary;
  }
  if (!device.hostComputeUnchanged.empty()) {
    logIfProtecting("--host-compute changed nothing on " + device.name + ": " +
                    device.hostComputeUnchanged);
  }
  // The ring is announced only once it has taken a graph, because it may turn out only to wait.
  if (inputs() != Inputs::Ring) {
    logIfProtecting("the " + std::string(nameOf(inputs())) + " policy is engaged on " +
                    device.name +
                    (device.acceptsHostBuffers ? "" : ", which does not compute on host buffers"));
  } else if (!device.acceptsHostBuffers) {
    logIfProtecting(device.name +
                    " does not compute on host buffers, so only its transfers are protected");
  }
  return summaries_.emplace_back(device, [this](const std::string& news) {
    logIfProtecting(news);
    reporter_.save();
  });
}

void Process::logIfProtecting(const std::string& line) const {
  if (options().protect) tell(printable(line));
}

void Process::noteNotAttached(const std::string& reason) {
  {
    const std::lock_guard lock(mutex_);
    if (!whyNotAttached_.empty()) return;
    whyNotAttached_ = reason;
  }
  reporter_.save();
  const std::string problem =
      "cannot attach to " + printable(programName()) + ": " + printable(reason);
  if (options().protect) {
    tell(problem + ". It would run unprotected, so it is stopped");
    std::_Exit(kExitNothingChecked);
  }
  if (options().reportDir.empty()) tell(problem);
}

void Process::noteNotHooked(const char* call) noexcept {
  reporter_.onDropped(call, reporter_.call(call));
  if (!options().protect) return;
  tell("the program would run unprotected, so it is stopped");
  std::_Exit(kExitNothingChecked);
}

}  // namespace hostfence::ggml
