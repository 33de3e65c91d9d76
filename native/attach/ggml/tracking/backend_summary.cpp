#include "attach/ggml/tracking/backend_summary.h"

#include <algorithm>

namespace hostfence::ggml {

bool BackendSummary::countGraph(bool usesHostMemory, bool isAhead) {
  const bool first = ++graphs_ == 1;
  const bool firstOnHost = usesHostMemory && ++graphsOnHost_ == 1;
  const bool firstAhead = isAhead && ++graphsAhead_ == 1;
  return first || firstOnHost || firstAhead;
}

bool BackendSummary::noteGuard(const std::string& buffer, GuardKind guard) {
  const std::lock_guard lock(mutex_);
  const auto [begin, end] = guards_.equal_range(buffer);
  if (std::any_of(begin, end, [&](const auto& known) { return known.second == guard; }))
    return false;
  guards_.emplace(buffer, guard);
  return true;
}

void BackendSummary::countGraphInRing() {
  if (++graphsInRing_ == 1) announce_("the ring is engaged on " + name());
}

void BackendSummary::countFallback(Fallback reason) {
  const auto index = static_cast<size_t>(reason);
  if (++fallbacks_[index] > 1) return;
  announce_("the ring waits for " + name() + " when " + kFallbacks[index].explanation);
}

json::Object BackendSummary::toJson() const {
  const std::lock_guard lock(mutex_);
  std::vector<std::string> guarded;
  for (const auto& [buffer, guard] : guards_) {
    guarded.push_back(json::Object().text("buffer", buffer).text("guard", nameOf(guard)).str());
  }
  std::vector<std::string> fallbacks;
  for (size_t index = 0; index < kFallbacks.size(); ++index) {
    if (fallbacks_[index] == 0) continue;
    fallbacks.push_back(json::Object()
                            .text("reason", kFallbacks[index].key)
                            .number("count", fallbacks_[index])
                            .text("explanation", kFallbacks[index].explanation)
                            .str());
  }
  json::Object object;
  object.text("name", name())
      .flag("acceptsHostBuffers", facts_.acceptsHostBuffers)
      .number("graphs", graphs_)
      .number("graphsOnHost", graphsOnHost_)
      .number("graphsAhead", graphsAhead_)
      .number("graphsInRing", graphsInRing_)
      .nested("fallbacks", json::array(fallbacks))
      .nested("guards", json::array(guarded));
  if (!facts_.hostComputeUnchanged.empty())
    object.text("hostComputeUnchanged", facts_.hostComputeUnchanged);
  return object;
}

}  // namespace hostfence::ggml
