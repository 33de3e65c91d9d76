#include "ggml/host_operands.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "ggml/access_list.h"
#include "ggml/api.h"
#include "ggml/tensors.h"

namespace hostfence::ggml {
namespace {

// No ggml kernel asks for more. A copy keeps its source's address modulo this.
constexpr uint64_t kAlignment = 256;

uint64_t placeAfter(uint64_t used, Range source) {
  return roundUp(used, kAlignment) + source.begin % kAlignment;
}

}  // namespace

HostOperands::HostOperands(const Graph& graph) {
  std::vector<Range> addresses;
  forEachTouch(graph, [&](const Touch& touch) {
    Buffer* buffer = bufferOf(*touch.tensor);
    if (std::find(buffers_.begin(), buffers_.end(), buffer) == buffers_.end())
      buffers_.push_back(buffer);
    if (!isOnHost(*touch.tensor)) return;
    const Usage usage = fieldsOf(buffer).usage;
    if (touch.mode == Mode::Write) {
      graphWritesHost_ = true;
    } else if (usage != Usage::Weights && tensors_.insert(touch.tensor).second) {
      const auto start = reinterpret_cast<uintptr_t>(touch.tensor->data);
      addresses.push_back({start, start + footprintOf(*touch.tensor).span().size()});
    }
  });
  addresses_ = RangeSet(std::move(addresses));
}

HostOperands::~HostOperands() {
  for (const Original& original : originals_) {
    original.tensor->buffer = original.buffer;
    original.tensor->viewRoot = original.viewRoot;
    original.tensor->data = original.data;
  }
}

uint64_t HostOperands::packedSize() const {
  uint64_t used = 0;
  for (const Range source : addresses_) used = placeAfter(used, source) + source.size();
  return used;
}

void HostOperands::moveInto(Buffer* slot) {
  AccessList copying(Actor::Host);
  for (const Tensor* tensor : tensors_) copying.tensor(*tensor, Mode::Read);
  checkHost("the ring's copy", copying.bytes(slot, Mode::Write, {0, packedSize()}, "ring slot"));

  std::vector<std::byte*> copies;
  uint64_t used = 0;
  for (const Range source : addresses_) {
    used = placeAfter(used, source);
    copies.push_back(api().base(slot) + used);
    std::memcpy(copies.back(), reinterpret_cast<const void*>(source.begin), source.size());
    used += source.size();
  }

  for (const Tensor* operand : tensors_) {
    auto* tensor = const_cast<Tensor*>(operand);
    originals_.push_back({tensor, tensor->buffer, tensor->viewRoot, tensor->data});
    const auto address = reinterpret_cast<uintptr_t>(tensor->data);
    const auto source = std::partition_point(addresses_.begin(), addresses_.end(),
                                             [&](Range range) { return range.end <= address; });
    tensor->data =
        copies[static_cast<size_t>(source - addresses_.begin())] + (address - source->begin);
    tensor->buffer = slot;
    // Only the viewed part was copied, so the view must stand on its own.
    tensor->viewRoot = nullptr;
  }
}

}  // namespace hostfence::ggml
