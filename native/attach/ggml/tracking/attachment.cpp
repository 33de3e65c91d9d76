#include "attach/ggml/tracking/attachment.h"

#include "base/text.h"
#include "platform/process.h"

namespace hostfence::ggml {

Attachment::Attachment(Reporter& reporter, BufferHooks hooks) : reporter_(reporter), hooks_(hooks) {
  reporter_.extendWith([this](json::Object& report) {
    const std::lock_guard lock(mutex_);
    std::vector<std::string> backends;
    for (const BackendSummary& summary : summaries_) backends.push_back(summary.toJson().str());
    report.nested("backends", json::array(backends));
    if (!whyNotAttached_.empty()) report.text("notAttached", whyNotAttached_);
  });
}

std::shared_ptr<KnownBuffer> Attachment::hostBufferAt(Range addresses) {
  const std::lock_guard lock(tracker_.mutex());
  const auto* start = reinterpret_cast<const void*>(addresses.begin);
  TrackedBuffer* found = tracker_.buffers().find(start, addresses.size()).buffer;
  return found ? std::static_pointer_cast<KnownBuffer>(found->shared_from_this()) : nullptr;
}

std::shared_ptr<TrackedBuffer> Attachment::programMemory(bool isForStream) {
  const std::lock_guard lock(tracker_.mutex());
  if (programMemory_ || !isForStream) return programMemory_;
  const auto memory = std::make_shared<TrackedBuffer>();
  memory->name = "the program's own memory";
  memory->size = uint64_t{1} << 63;
  tracker_.buffers().check(*memory);
  tracker_.buffers().guard(*memory, GuardKind::None);
  return programMemory_ = memory;
}

BackendSummary& Attachment::summaryOf(const BackendSummary::Facts& device) {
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

void Attachment::logIfProtecting(const std::string& line) const {
  if (options().protect) tellOnNewLine(printable(line));
}

void Attachment::noteNotAttached(const std::string& reason) {
  {
    const std::lock_guard lock(mutex_);
    if (!whyNotAttached_.empty()) return;
    whyNotAttached_ = reason;
  }
  reporter_.save();
  const std::string problem =
      "cannot attach to " + printable(programName()) + ": " + printable(reason);
  if (options().protect) stopUnprotected(problem);
  tell(problem);  // A server may run for days before `hostfence run` says it again.
}

void Attachment::stopUnprotected(std::string_view problem) noexcept {
  try {
    tell(std::string(problem) + ". It would run unprotected, so it is stopped");
  } catch (const std::bad_alloc&) {
    tell(problem);
  }
  exitAtOnce(kExitNothingChecked);
}

}  // namespace hostfence::ggml
