#include "ggml/backend_summary.h"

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

json::Object BackendSummary::toJson() const {
  const std::lock_guard lock(mutex_);
  std::vector<std::string> guarded;
  for (const auto& [buffer, guard] : guards_) {
    guarded.push_back(json::Object().text("buffer", buffer).text("guard", nameOf(guard)).str());
  }
  return json::Object()
      .text("name", name_)
      .flag("acceptsHostBuffers", acceptsHostBuffers_)
      .number("graphs", graphs_)
      .number("graphsOnHost", graphsOnHost_)
      .number("graphsAhead", graphsAhead_)
      .nested("guards", json::array(guarded));
}

}  // namespace hostfence::ggml
