#include "core/report/advisor.h"

namespace hostfence {
namespace {

// The ring of a ggml program copies what these two read of host memory.
bool isRingedCall(const CallRef& call) {
  return call && (call->name == "ggml_backend_graph_compute_async" ||
                  call->name == "ggml_backend_tensor_set_async");
}

}  // namespace

Advisor::Advisor(const Options& options)
    : ggmlReadsDirectly_(options.inputs ? *options.inputs == Inputs::Direct
                                        : !options.hostCompute && !options.protect) {}

void Advisor::annotate(Finding& finding, bool isHostMemory) const {
  if (!finding.later.onHost) return;
  finding.ringWouldMend = ggmlReadsDirectly_ && isHostMemory &&
                          finding.kind == Kind::WriteAfterRead &&
                          isRingedCall(finding.earlier.call);

  const auto found = notes_.find(finding.bufferId);
  if (found == notes_.end()) return;
  const Note& note = found->second;
  if (finding.raw) finding.view = note.view;
  if (finding.kind != Kind::UseAfterFree)
    finding.fix = finding.raw ? note.rawFix : note.declaredFix;
}

}  // namespace hostfence
