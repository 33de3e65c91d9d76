#pragma once

#include "attach/runtime/model/model.h"

namespace hostfence::runtime {

// The vendors' `dim3`.
struct Grid {
  unsigned x, y, z;
};

struct Launch {
  const void* function;
  Grid blocks;
  Grid threads;
  void** arguments;        // Each element points to one argument.
  void** extra = nullptr;  // A launch from a module may have its arguments packed in here instead.
};

// Makes a node for a graph. The caller holds the lock.
Work workOf(ApiCall& call, const Launch& launch);
Work workOf(ApiCall& call, std::function<void()> hostFunction);

void submitKernel(ApiCall& call, const Launch& launch, Handle stream);
void submitGraph(ApiCall& call, Handle executable, Handle stream);

}  // namespace hostfence::runtime
