#pragma once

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
  bool countGraph(bool usesHostMemory, bool isAhead);
  bool noteGuard(const std::string& buffer, GuardKind guard);
  void countGraphInRing();
  void countFallback(Fallback reason);

  const std::string& name() const { return facts_.name; }
  json::Object toJson() const;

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
