#include "attach/ggml/ring/slot_layout.h"

#include <algorithm>
#include <cstring>
#include <unordered_map>
#include <unordered_set>

#include "attach/ggml/abi/api.h"
#include "attach/ggml/graph/tensors.h"

namespace hostfence::ggml {
namespace {

// A product reads the last quantized row on to a multiple of 512 elements, and multiplies what it
// finds there by zero. Stale bytes could be a NaN, which that would not cancel.
uint64_t zerosAfter(const Tensor& operand) {
  constexpr uint64_t kPaddedElements = 512;
  const auto block = static_cast<uint64_t>(api().blockSize(operand.type));
  return block > 1 ? roundUp(kPaddedElements, block) / block * api().typeSize(operand.type) : 0;
}

// Attention scans its mask in tiles of up to 64 rows, past the last row too. In the program's
// compute buffer other tensors follow, but ROCm leaves the page after an allocation unmapped.
uint64_t slackAfter(const Tensor& operand) {
  constexpr uint64_t kTileRows = 64;
  const uint64_t slack = kTileRows * std::max(operand.stride[0], operand.stride[1]);
  // A list of cache indices or a recurrent state is one row of megabytes, and 64 of those would
  // pass the ring's cap. No kernel tiles such a row. A mask is always F16, and gets all its rows.
  constexpr uint64_t kMostSlack = uint64_t{16} << 20;
  return operand.type == kTypeF16 ? slack : std::min(slack, kMostSlack);
}

}  // namespace

SlotLayout::SlotLayout(const HostOperands& operands) : operands_(operands) {
  for (const Range source : operands.addresses()) blocks_.push_back({source});
  for (const Tensor* operand : operands.tensors()) {
    Block& block = blockOf(*operand);
    block.zeros = std::max(block.zeros, zerosAfter(*operand));
    block.slack = std::max(block.slack, slackAfter(*operand));
  }
  uint64_t used = 0;
  for (Block& block : blocks_) {
    block.offset = alignedLike(block.source.begin, used);
    const uint64_t end = block.offset + block.source.size();
    // Later blocks serve as the slack of this one, but not as its padding.
    used = end + block.zeros;
    size_ = std::max({size_, used, end + block.slack});
  }
}

SlotLayout::~SlotLayout() {
  for (const Original& original : originals_) {
    original.tensor->buffer = original.buffer;
    original.tensor->data = original.data;
  }
}

SlotLayout::Block& SlotLayout::blockOf(const Tensor& operand) {
  const auto address = reinterpret_cast<uintptr_t>(operand.data);
  return *std::partition_point(blocks_.begin(), blocks_.end(),
                               [&](const Block& block) { return block.source.end <= address; });
}

void SlotLayout::copyInto(Buffer* slot) const {
  for (const Block& block : blocks_) {
    std::byte* copy = api().base(slot) + block.offset;
    std::memcpy(copy, reinterpret_cast<const void*>(block.source.begin), block.source.size());
    std::memset(copy + block.source.size(), 0, block.zeros);
  }
}

void SlotLayout::moveInto(Buffer* slot, const Graph& graph) {
  copyInto(slot);
  // A root and all its views move by the same distance, even those that no kernel touches. The
  // distance wraps around when the slot is at a lower address.
  std::unordered_map<const Tensor*, uintptr_t> distances;
  const auto base = reinterpret_cast<uintptr_t>(api().base(slot));
  for (const Tensor* operand : operands_.tensors()) {
    const Block& block = blockOf(*operand);
    distances.try_emplace(rootOf(*operand), base + block.offset - block.source.begin);
  }

  std::unordered_set<const Tensor*> moved;
  const auto move = [&](const Tensor* member) {
    if (!member || !member->data) return;
    const auto distance = distances.find(rootOf(*member));
    if (distance == distances.end() || !moved.insert(member).second) return;
    auto* tensor = const_cast<Tensor*>(member);
    originals_.push_back({tensor, tensor->buffer, tensor->data});
    tensor->buffer = slot;
    tensor->data =
        reinterpret_cast<std::byte*>(reinterpret_cast<uintptr_t>(tensor->data) + distance->second);
  };
  for (const Tensor* operand : operands_.tensors()) move(rootOf(*operand));
  for (const Tensor* node : nodesOf(graph)) {
    move(node);
    for (const Tensor* source : node->sources) move(source);
  }
}

}  // namespace hostfence::ggml
