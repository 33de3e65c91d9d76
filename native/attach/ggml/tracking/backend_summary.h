#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <functional>
#include <map>
#include <string>

#include "attach/ggml/tracking/fallback.h"
#include "base/json.h"
#include "core/check/finding.h"
#include "platform/fork.h"

namespace hostfence::ggml {

// The counts that answer "is my build affected?" and "is the ring working?", for all backends of
// one device. Thread-safe.
class BackendSummary {
 public:
  struct Facts {
    std::string name;
    bool acceptsHostBuffers;
    std::string hostComputeUnchanged;  // Why `host_compute` left the device alone, if it did.
  };
  // Is told a sentence when the ring first takes a graph, and when it first waits for each reason.
  using Announce = std::function<void(const std::string& news)>;

  BackendSummary(Facts facts, Announce announce)
      : facts_(std::move(facts)), announce_(std::move(announce)) {}

  // Each count returns whether it was the first of its kind.
  bool countGraph(bool usesHostMemory, bool isAhead) {
    const bool first = ++graphs_ == 1;
    const bool firstOnHost = usesHostMemory && ++graphsOnHost_ == 1;
    const bool firstAhead = isAhead && ++graphsAhead_ == 1;
    return first || firstOnHost || firstAhead;
  }
  bool noteGuard(const std::string& buffer, GuardKind guard) {
    const std::lock_guard lock(mutex_);
    const auto [begin, end] = guards_.equal_range(buffer);
    if (std::any_of(begin, end, [&](const auto& known) { return known.second == guard; }))
      return false;
    guards_.emplace(buffer, guard);
    return true;
  }
  void countGraphInRing() {
    if (++graphsInRing_ == 1) announce_("the ring is engaged on " + name());
  }
  void countFallback(Fallback reason) {
    const auto index = static_cast<size_t>(reason);
    if (++fallbacks_[index] > 1) return;
    announce_("the ring waits for " + name() + " when " + kFallbacks[index].explanation);
  }

  const std::string& name() const { return facts_.name; }
  json::Object toJson() const {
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

 private:
  const Facts facts_;
  const Announce announce_;
  std::atomic<uint64_t> graphs_{0};
  std::atomic<uint64_t> graphsOnHost_{0};
  std::atomic<uint64_t> graphsAhead_{0};
  std::atomic<uint64_t> graphsInRing_{0};
  std::array<std::atomic<uint64_t>, kFallbacks.size()> fallbacks_{};
  mutable Mutex mutex_;
  std::multimap<std::string, GuardKind> guards_;
};

}  // namespace hostfence::ggml
