#include "core/report/advisor.h"

namespace hostfence {
namespace {

// A ring copies what these calls read of host memory: two of ggml's, and a runtime's uploads.
bool isRingedCall(const CallRef& call) {
  if (!call) return false;
  const std::string& name = call->name;
  return name == "ggml_backend_graph_compute_async" || name == "ggml_backend_tensor_set_async" ||
         (name.find("Memcpy") != std::string::npos && name.find("Async") != std::string::npos);
}

}  // namespace

Advisor::Advisor(const Options& options)
    : readsDirectly_(options.inputs ? *options.inputs == Inputs::Direct
                                    : !options.hostCompute && !options.protect) {}

void Advisor::annotate(Finding& finding, bool isHostMemory) const {
  if (!finding.later.onHost) return;
  finding.ringWouldMend = readsDirectly_ && isHostMemory && finding.kind == Kind::WriteAfterRead &&
                          isRingedCall(finding.earlier.call);

  const auto found = notes_.find(finding.bufferId);
  if (found == notes_.end()) return;
  const Note& note = found->second;
  if (finding.raw) finding.view = note.view;
  if (finding.kind != Kind::UseAfterFree)
    finding.fix = finding.raw ? note.rawFix : note.declaredFix;
}

}  // namespace hostfence
