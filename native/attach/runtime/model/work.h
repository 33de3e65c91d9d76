#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "attach/runtime/model/memory.h"

namespace hostfence::runtime {

class HostFunction;

// One operation, as a stream takes it and as a graph keeps it.
struct Work {
  // The vendors give these numbers to the types of a graph's nodes.
  enum class Type : uint8_t { Kernel = 0, Copy = 1, Fill = 2, HostFunction = 3, Empty = 5 };

  struct Use {
    std::shared_ptr<Block> block;
    Mode mode;
    Footprint bytes;
    std::string label;
    // A kernel may write anywhere in the block, although only a read of one byte is declared.
    bool mayWriteBlock = false;
  };

  Type type = Type::Empty;
  std::string op{};
  std::vector<Use> uses{};
  // The virtual device runs this. It owns the memory that it touches.
  std::function<void()> run{};
  std::shared_ptr<HostFunction> hostFunction{};
  bool mayHidePointers = false;
  // A framework has declared the tensors of one of its operators. That is no launch of its own.
  bool isOperator = false;
  // The thread that launches a graph runs this, and learns whether it has succeeded.
  std::function<bool()> replay{};

  bool readsHostMemory() const {
    return std::ranges::any_of(
        uses, [](const Use& use) { return use.mode == Mode::Read && use.block->isOnHost(); });
  }
};

}  // namespace hostfence::runtime
