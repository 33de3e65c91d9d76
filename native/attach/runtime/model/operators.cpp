#include "attach/runtime/model/operators.h"

#include <algorithm>
#include <utility>

namespace hostfence::runtime {
namespace {

Footprint footprintOf(const Operand& operand, uint64_t offset) {
  std::vector<Stride> ascending = operand.dimensions;
  std::ranges::sort(ascending);
  uint64_t piece = operand.elementSize;
  uint64_t span = piece;
  // Dimensions that continue each other are one, so that most tensors of a high rank stay exact.
  std::vector<Stride> strides;
  for (const Stride next : ascending) {
    if (next.count == 0) return {};
    if (next.count == 1 || next.step == 0) continue;
    span += next.step * (next.count - 1);
    if (strides.empty() && next.step <= piece) {
      piece = span;
    } else if (!strides.empty() && next.step == strides.back().step * strides.back().count) {
      strides.back().count *= next.count;
    } else {
      strides.push_back(next);
    }
  }
  if (operand.isIndexed || strides.size() > Footprint::kMaxStrides)
    return Footprint(offset, span).blurred();
  return {offset, piece, strides};
}

}  // namespace

bool submitOperator(ApiCall& call, Handle stream, const Operator& declared) {
  std::shared_ptr<VirtualFence> earlier;
  const bool isCaptured = call.model().locked([&](Model& model) {
    Work work{Work::Type::Kernel, declared.name};
    work.isOperator = true;
    for (const Operand& operand : declared.operands) {
      const Place place = model.memory.placeOf(operand.address);
      const Footprint bytes = footprintOf(operand, place.offset);
      if (bytes.empty()) continue;
      if (!place.block || bytes.span().end > place.block->size) {
        work.mayHidePointers = true;  // The memory comes from a call that is not followed.
      } else {
        work.uses.push_back({place.block, operand.mode, bytes, operand.label});
      }
    }
    const auto own = model.streams.at(call, stream);
    const bool captures = own->captured.capture != nullptr;
    if (captures && call.isVirtual()) work.replay = declared.replay;
    model.submit(call, *own, std::move(work));
    if (declared.runsOnHost && !captures) earlier = own->fenceAfterEffects();
    return captures;
  });
  if (earlier) earlier->runEarly();
  return isCaptured;
}

// The node runs Python, whose lock another thread may hold while it waits for ours.
void replayOperator(ApiCall& call, RuntimeStream& stream, const Work& work) {
  const std::shared_ptr<VirtualFence> earlier = stream.fenceAfterEffects();
  const bool hasSucceeded = call.model().unlocked([&] {
    if (earlier) earlier->runEarly();
    return work.replay();
  });
  call.require(hasSucceeded, Code::Unknown);
}

}  // namespace hostfence::runtime
