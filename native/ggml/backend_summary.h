#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <string>

#include "core/finding.h"
#include "core/json.h"

namespace hostfence::ggml {

// What answers "is my build affected?", for all backends of one device. Thread-safe.
class BackendSummary {
 public:
  BackendSummary(std::string name, bool acceptsHostBuffers)
      : name_(std::move(name)), acceptsHostBuffers_(acceptsHostBuffers) {}

  // Both return whether that is the first of its kind.
  bool countGraph(bool usesHostMemory, bool isAhead);
  bool noteGuard(const std::string& buffer, GuardKind guard);

  const std::string& name() const { return name_; }
  json::Object toJson() const;

 private:
  const std::string name_;
  const bool acceptsHostBuffers_;
  std::atomic<uint64_t> graphs_{0};
  std::atomic<uint64_t> graphsOnHost_{0};
  std::atomic<uint64_t> graphsAhead_{0};
  mutable std::mutex mutex_;
  std::multimap<std::string, GuardKind> guards_;
};

}  // namespace hostfence::ggml
