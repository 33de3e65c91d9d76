#pragma once

#include <span>

#include "attach/runtime/model/model.h"

// A framework such as PyTorch knows what a launch does not say: the exact bytes of each operand,
// and how to compute the result on the host.
namespace hostfence::runtime {

struct Operand {
  const void* address;
  uint64_t elementSize;
  std::vector<Stride> dimensions;  // The steps are in bytes, and in any order.
  Mode mode;
  bool isIndexed;  // The operator chooses some of the elements through indices.
  const char* label;
};

struct Operator {
  const char* name;
  std::span<const Operand> operands;
  // The caller computes the result next, so the stream's earlier work must have run.
  bool runsOnHost;
  std::function<bool()> replay;  // It is kept only if the stream is being captured.
};

// Returns whether the stream is being captured, so that the operator has become a graph's node.
bool submitOperator(ApiCall& call, Handle stream, const Operator& declared);
// Runs a node that has just been submitted, before any later node is. The caller holds the lock.
void replayOperator(ApiCall& call, RuntimeStream& stream, const Work& work);

}  // namespace hostfence::runtime
