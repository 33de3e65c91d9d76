#pragma once

#include <vector>

#include "attach/ggml/graph/host_operands.h"

namespace hostfence::ggml {

// The first offset from `used` on at which a copy of `address` is aligned as the original is. No
// ggml kernel asks for more than 256 bytes, and drivers align pinned memory to at least that.
inline uint64_t alignedLike(uint64_t address, uint64_t used) {
  constexpr uint64_t kAlignment = 256;
  return roundUp(used, kAlignment) + address % kAlignment;
}

// Where a graph's host operands go in a slot. The same graph always gets the same layout.
//
// The layout keeps what ggml's CUDA and HIP backends assume of a buffer. Their kernels choose a
// path by an address's alignment, and read past the end of masks and of quantized matrices. Their
// fusion asks which tensors overlap, and which are views of which.
class SlotLayout {
 public:
  explicit SlotLayout(const HostOperands& operands);
  // Points the tensors back at the program's memory.
  ~SlotLayout();
  SlotLayout(const SlotLayout&) = delete;
  SlotLayout& operator=(const SlotLayout&) = delete;

  // The least size of a slot, with the room that kernels may read past the operands.
  uint64_t size() const { return size_; }
  // Copies the operands into `slot` and points the graph there, for as long as this object lives.
  void moveInto(Buffer* slot, const Graph& graph);

 private:
  // One range of the operands' addresses.
  struct Block {
    Range source;
    uint64_t zeros = 0;  // How many bytes of padding follow it.
    uint64_t slack = 0;  // How many bytes after it must be mapped, whatever they hold.
    uint64_t offset = 0;
  };

  struct Original {
    Tensor* tensor;
    Buffer* buffer;
    std::byte* data;
  };

  Block& blockOf(const Tensor& operand);
  void copyInto(Buffer* slot) const;

  const HostOperands& operands_;
  std::vector<Block> blocks_;  // Blocks are in the order of their sources.
  uint64_t size_ = 0;
  std::vector<Original> originals_;
};

}  // namespace hostfence::ggml
