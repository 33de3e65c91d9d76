#pragma once

#include <string>

#include "core/check/finding.h"

namespace hostfence {

// One missing wait can give hundreds of findings: one for each tensor, each line that fills one,
// and each path that leads there. What they share is the function in which the two stacks part. It
// makes both calls, so the wait belongs between its two lines. Findings with that pair of lines are
// a group.
struct Grouping {
  // Both are positions in one side's stack.
  struct Frames {
    size_t caller = 0;  // The innermost frame that is no mere wrapper.
    size_t site = 0;    // The frame in which the stacks part, or else the caller.
  };

  std::string group;
  // This comes from functions' names alone, so it survives a rebuild and moved lines. Groups within
  // one function can share it.
  std::string fingerprint;
  Frames earlier;
  Frames later;
};

Grouping groupingOf(const Finding& finding);

}  // namespace hostfence
