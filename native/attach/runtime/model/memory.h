#pragma once

#include <map>
#include <memory>
#include <vector>

#include "attach/runtime/entry/api_call.h"
#include "attach/tracker.h"

namespace hostfence::runtime {

enum class MemoryKind : uint8_t { Pageable, Registered, Pinned, Managed, Device };

// One allocation of the runtime's, or one range that the program has registered with it.
struct Block : TrackedBuffer {
  // The latest work of one stream that may write to the block, and the span of all such work.
  struct Writer {
    std::shared_ptr<TrackedStream> stream;
    Tick tick;
    Range bytes;
  };

  MemoryKind kind = MemoryKind::Device;
  int device = 0;
  unsigned flags = 0;
  uint64_t number = 0;  // Blocks are numbered from 1, in the order of their allocation.
  bool isFromPool = false;
  bool isOverflow = false;  // It is managed memory, which the program takes for device memory.
  std::vector<Writer> writers;

  bool isOnHost() const { return kind != MemoryKind::Device; }
  // The device's addresses are never protected.
  std::byte* deviceView() const {
    return mapping ? mapping->device() : reinterpret_cast<std::byte*>(base);
  }
  void noteWriter(TrackedStream& stream, Range bytes);
  bool hasPendingWriter(Range bytes) const;
};

// The memory that an address names. An address that is in no block has only a kind.
struct Place {
  std::shared_ptr<Block> block;
  uint64_t offset = 0;
  MemoryKind kind = MemoryKind::Pageable;
  std::byte* deviceView = nullptr;
};

// The program's blocks. Callers hold the tracker's mutex.
class Memory {
 public:
  Memory(Reporter& reporter, AddressBook& blocks) : reporter_(reporter), blocks_(blocks) {}

  // Makes memory for the virtual runtime, and fails the call if its device is full.
  std::shared_ptr<Block> allocate(ApiCall& call, MemoryKind kind, uint64_t size);
  // Follows memory that the program or a real runtime has made.
  std::shared_ptr<Block> adopt(ApiCall& call, MemoryKind kind, const void* base, uint64_t size);
  // Call once the free has been declared.
  void release(ApiCall& call, Block& block);

  Place placeOf(const void* address) const;
  bool meetsBlock(const void* base, uint64_t size) const {
    return blocks_.meeting(addressOf(base), size) != nullptr;
  }
  std::vector<std::shared_ptr<Block>> liveBlocks() const;
  uint64_t bytesOn(int device) { return bytesByDevice_[device]; }
  void countAsOverflow(Block& block);
  uint64_t overflowBytesOf(int device) { return overflowByDevice_[device]; }
  uint64_t overflowBytes() const;

  // With `isStillHosts`, the block's pending bytes are counted as unguarded from now on.
  void stopGuarding(Block& block, bool isStillHosts);

 private:
  void add(ApiCall& call, const std::shared_ptr<Block>& block);
  void forget(Block& block);
  // Returns what may be the last owner of the block.
  std::shared_ptr<Block> stopCounting(const Block& block);

  Reporter& reporter_;
  AddressBook& blocks_;
  std::map<uint64_t, std::shared_ptr<Block>> live_;
  std::map<int, uint64_t> bytesByDevice_;
  std::map<int, uint64_t> overflowByDevice_;
  uint64_t lastNumber_ = 0;
};

}  // namespace hostfence::runtime
