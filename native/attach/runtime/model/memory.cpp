#include "attach/runtime/model/memory.h"

#include <algorithm>
#include <new>

#include "attach/runtime/model/machine.h"

namespace hostfence::runtime {

void Block::noteWriter(TrackedStream& stream, Range bytes) {
  std::erase_if(writers, [](const Writer& own) { return !own.stream->isPending(own.tick); });
  for (Writer& writer : writers) {
    if (writer.stream.get() != &stream) continue;
    writer.tick = stream.submitted();
    writer.bytes = {std::min(writer.bytes.begin, bytes.begin),
                    std::max(writer.bytes.end, bytes.end)};
    return;
  }
  writers.push_back({stream.shared_from_this(), stream.submitted(), bytes});
}

bool Block::hasPendingWriter(Range bytes) const {
  return std::ranges::any_of(writers, [&](const Writer& writer) {
    return writer.bytes.begin < bytes.end && bytes.begin < writer.bytes.end &&
           writer.stream->isPending(writer.tick);
  });
}

std::shared_ptr<Block> Memory::allocate(ApiCall& call, MemoryKind kind, uint64_t size) {
  const bool isDevice = kind == MemoryKind::Device;
  call.require(!isDevice || size <= Machine::ofProcess().memory - bytesOn(currentDevice),
               Code::OutOfMemory);
  const bool traps =
      !isDevice && reporter_.sanitizer() && reporter_.options().guard == GuardKind::Trap;
  const auto block = std::make_shared<Block>();
  try {
    block->mapping = std::make_shared<Mapping>(size, traps);
  } catch (const std::bad_alloc&) {
    call.refuse(Code::OutOfMemory);
  }
  block->kind = kind;
  block->base = addressOf(block->mapping->host());
  block->size = size;
  add(call, block);
  return block;
}

std::shared_ptr<Block> Memory::adopt(ApiCall& call, MemoryKind kind, const void* base,
                                     uint64_t size) {
  const auto block = std::make_shared<Block>();
  block->kind = kind;
  block->base = addressOf(base);
  block->size = size;
  // A block that is in the way has gone by a call that hostfence does not follow.
  while (TrackedBuffer* stale = blocks_.meeting(block->base, size))
    forget(static_cast<Block&>(*stale));
  add(call, block);
  return block;
}

void Memory::add(ApiCall& call, const std::shared_ptr<Block>& block) {
  block->name = std::string(call.name()) + " memory";
  block->device = currentDevice;
  block->number = ++lastNumber_;
  blocks_.add(block);
  live_[block->number] = block;
  if (!block->isOnHost()) bytesByDevice_[block->device] += block->size;
  if (!reporter_.sanitizer()) return;
  blocks_.check(*block);
  if (!block->isOnHost()) return;
  // Reading real managed memory moves its pages, and on some GPUs is a fault while a kernel runs.
  const bool isUnreadable = block->kind == MemoryKind::Managed && !block->mapping;
  blocks_.guard(*block, isUnreadable ? GuardKind::None : GuardKind::Trap);
}

void Memory::release(ApiCall& call, Block& block) {
  // Only the virtual runtime's own addresses can be kept from being used again.
  if (!call.isVirtual() || !block.mapping || !block.isChecked) return forget(block);
  const auto last = stopCounting(block);
  blocks_.keepAsFreed(block);
}

void Memory::forget(Block& block) {
  const auto last = stopCounting(block);
  blocks_.forget(block);
}

std::shared_ptr<Block> Memory::stopCounting(const Block& block) {
  auto entry = live_.extract(block.number);
  if (!entry) return nullptr;
  if (!block.isOnHost()) bytesByDevice_[block.device] -= block.size;
  if (block.isOverflow) overflowByDevice_[block.device] -= block.size;
  return std::move(entry.mapped());
}

void Memory::countAsOverflow(Block& block) {
  block.isOverflow = true;
  overflowByDevice_[block.device] += block.size;
}

uint64_t Memory::overflowBytes() const {
  uint64_t total = 0;
  for (const auto& [device, bytes] : overflowByDevice_) total += bytes;
  return total;
}

Place Memory::placeOf(const void* address) const {
  const auto [buffer, offset] = blocks_.find(address, 1);
  if (!buffer)
    return {{}, 0, MemoryKind::Pageable, static_cast<std::byte*>(const_cast<void*>(address))};
  auto block = std::static_pointer_cast<Block>(buffer->shared_from_this());
  return {block, offset, block->kind, block->deviceView() + offset};
}

std::vector<std::shared_ptr<Block>> Memory::liveBlocks() const {
  std::vector<std::shared_ptr<Block>> blocks;
  blocks.reserve(live_.size());
  for (const auto& [number, block] : live_) blocks.push_back(block);
  return blocks;
}

void Memory::stopGuarding(Block& block, bool isStillHosts) {
  if (!block.isChecked || !block.guard) return;
  if (!isStillHosts) {
    reporter_.sanitizer()->unguard(block.id);
    block.guard.reset();
  } else if (block.guard != GuardKind::None) {
    blocks_.guard(block, GuardKind::None);
  }
}

}  // namespace hostfence::runtime
