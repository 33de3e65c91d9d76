#pragma once

#include <optional>
#include <string>
#include <unordered_map>

#include "core/check/finding.h"
#include "core/options.h"

namespace hostfence {

// Fits a finding's advice to the front door that the program came through. The checker itself knows
// only streams and events.
class Advisor {
 public:
  // What a front door knows of one of its buffers.
  struct Note {
    std::string declaredFix;  // For a race of a host access that a call declared.
    std::string rawFix;
    std::optional<View> view;
  };

  explicit Advisor(const Options& options);

  Note& noteOn(BufferId buffer) { return notes_[buffer]; }
  void forget(BufferId buffer) { notes_.erase(buffer); }
  void annotate(Finding& finding, bool isHostMemory) const;

 private:
  bool readsDirectly_;
  std::unordered_map<BufferId, Note> notes_;
};

}  // namespace hostfence
