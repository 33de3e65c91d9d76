#pragma once

#include <limits>

#include "attach/runtime/api/devices.h"
#include "attach/runtime/model/overflow.h"
#include "attach/runtime/model/own_calls.h"
#include "attach/runtime/model/transfers.h"

namespace hostfence::runtime::api {

inline void allocateAsAsked(ApiCall& call, MemoryKind kind, void** output, size_t size,
                            unsigned flags) {
  call.forward();
  if (call.isVirtual()) *output = nullptr;
  if (size == 0) return;
  call.model().locked([&](Model& model) {
    const auto block = call.isVirtual() ? model.memory.allocate(call, kind, size)
                                        : model.memory.adopt(call, kind, *output, size);
    block->flags = flags;
    *output = reinterpret_cast<void*>(block->base);
  });
  if (!call.isVirtual() && kind != MemoryKind::Device) call.model().guardOnlyUntilExit();
}

template <MemoryKind kKind>
void allocateWithFlags(ApiCall& call, void** output, size_t size, unsigned flags) {
  call.require(output != nullptr);
  try {
    allocateAsAsked(call, kKind, output, size, flags);
  } catch (const ApiCall::Failure& failure) {
    // Device memory with flags, such as HIP's uncached kind, is more than managed memory can be.
    const bool mayOverflow =
        kKind == MemoryKind::Device && flags == 0 && failure.code == Code::OutOfMemory;
    if (!mayOverflow || !allocateAsOverflow(call, output, size)) throw;
  }
}

template <MemoryKind kKind>
void allocate(ApiCall& call, void** output, size_t size) {
  allocateWithFlags<kKind>(call, output, size, 0);
}

inline void allocatePitched(ApiCall& call, void** output, size_t* pitch, size_t width,
                            size_t height) {
  constexpr size_t kLargest = std::numeric_limits<size_t>::max() / 2;
  call.require(pitch != nullptr);
  call.require(width < kLargest / std::max<size_t>(height, 1) / 512, Code::OutOfMemory);
  // A real runtime that has no room gives no pitch, and the memory may yet overflow.
  if (call.isVirtual() || call.forwardForResult() != 0) *pitch = roundUp(width, 512);
  allocate<MemoryKind::Device>(call, output, *pitch * height);
}

struct PitchedPointer {
  void* address;
  size_t pitch;
  size_t width;
  size_t height;
};

inline void allocate3d(ApiCall& call, PitchedPointer* output, Extent extent) {
  call.require(output != nullptr && (extent.height | extent.depth) >> 32 == 0);
  allocatePitched(call, &output->address, &output->pitch, extent.width,
                  extent.height * extent.depth);
  output->width = extent.width;
  output->height = extent.height;
}

// The memory belongs to the program only from this point of the stream on, so that work on another
// stream which has not waited for it is a race. A graph's allocations last as long as the process.
inline void allocateOnStream(ApiCall& call, void** output, size_t size, Handle stream) {
  call.model().locked([&](Model& model) { model.streams.at(call, stream); });
  allocate<MemoryKind::Device>(call, output, size);
  if (size == 0) return;
  call.model().locked([&](Model& model) {
    const auto block = model.memory.placeOf(*output).block;
    if (block->isOverflow) return;
    block->isFromPool = true;
    const auto own = model.streams.at(call, stream);
    if (!own->captured.capture)
      model.submit(call, *own,
                   {Work::Type::Empty, {}, {{block, Mode::Write, {0, size}, "the allocation"}}});
  });
}

inline void allocateFromPool(ApiCall& call, void** output, size_t size, Handle /*pool*/,
                             Handle stream) {
  allocateOnStream(call, output, size, stream);
}

inline void registerHost(ApiCall& call, void* address, size_t size, unsigned flags) {
  call.require(address && size > 0 && size <= UINTPTR_MAX - addressOf(address));
  call.forward();
  call.model().locked([&](Model& model) {
    if (call.isVirtual())
      call.require(!model.memory.meetsBlock(address, size), Code::HostMemoryAlreadyRegistered);
    model.memory.adopt(call, MemoryKind::Registered, address, size)->flags = flags;
  });
}

// Returns null for memory that a real runtime has given out by a call that is not followed.
inline std::shared_ptr<Block> blockStartingAt(ApiCall& call, const void* address, Code otherwise) {
  const Place place = call.model().memory.placeOf(address);
  if (call.isVirtual()) call.require(place.block && place.offset == 0, otherwise);
  return place.offset == 0 ? place.block : nullptr;
}

inline void declareFree(ApiCall& call, Block& block) {
  call.model().locked([&](Model& model) {
    const bool isSecond = block.isFreed;
    if (block.isChecked) model.reporter().sanitizer()->free(block.id, call.site());
    call.require(!isSecond);
    model.memory.release(call, block);
  });
}

// The guards must have stopped reading memory before a real runtime unmaps it.
inline void freeAfter(ApiCall& call, std::span<const FencedEvent> awaited,
                      std::span<const std::shared_ptr<Block>> blocks) {
  call.model().locked([&](Model& model) {
    for (const auto& block : blocks) {
      if (call.isVirtual() || !block->guard) continue;
      model.reporter().sanitizer()->lookEverywhere(call.site());
      model.memory.stopGuarding(*block, false);
    }
  });
  waitOnHost(call, awaited);
  for (const auto& block : blocks) declareFree(call, *block);
}

// Freeing waits for the device first, except for a pool's memory. Every device can use host memory.
inline std::vector<FencedEvent> awaitedByFreeOf(ApiCall& call, const Block& block) {
  if (block.isFromPool) return {};
  return call.model().locked([&](Model& model) {
    return model.streams.tails(block.isOnHost() ? std::nullopt : std::optional(block.device));
  });
}

// Each call that frees takes certain kinds of memory. HIP's `hipFree` takes pinned memory too.
template <MemoryKind kLeast, MemoryKind kMost>
void free(ApiCall& call, void* address) {
  const Code otherwise =
      kLeast == MemoryKind::Registered ? Code::HostMemoryNotRegistered : Code::InvalidValue;
  if (!address && kLeast != MemoryKind::Registered) return;
  const auto block =
      call.model().locked([&](Model&) { return blockStartingAt(call, address, otherwise); });
  if (!block) return synchronizeDevice(call);
  if (call.isVirtual()) call.require(block->kind >= kLeast && block->kind <= kMost, otherwise);
  freeAfter(call, awaitedByFreeOf(call, *block), {&block, 1});
}

inline bool isInOverflow(ApiCall& call, const void* address) {
  if (!hasOverflowed) return false;
  return call.model().locked([&](Model& model) {
    const auto block = model.memory.placeOf(address).block;
    return block && block->isOverflow;
  });
}

inline void freeOnStream(ApiCall& call, void* address, Handle stream) {
  if (!address) return;
  // Managed memory is in no pool. The plain free waits for the device, and so for this stream too.
  if (isInOverflow(call, address) && call.issue(ownCallsFor(call).free, address))
    return call.succeed();
  call.model().locked([&](Model& model) {
    const auto own = model.streams.at(call, stream);
    const auto block = blockStartingAt(call, address, Code::InvalidValue);
    if (!block || own->captured.capture) return;
    const bool isSecond = block->isFreed;
    model.submit(call, *own,
                 {Work::Type::Empty, {}, {{block, Mode::Free, {0, block->size}, block->name}}});
    call.require(!isSecond);
    model.memory.release(call, *block);
  });
}

// A reset frees all that the device has. Its streams and events stay usable, which is too kind.
inline void resetDevice(ApiCall& call) {
  auto blocks = call.model().locked([](Model& model) { return model.memory.liveBlocks(); });
  std::erase_if(blocks, [](const auto& block) { return block->device != currentDevice; });
  freeAfter(call,
            call.model().locked([](Model& model) { return model.streams.tails(currentDevice); }),
            blocks);
  call.model().locked([](Model& model) {
    model.streams.dropRings(currentDevice);
    std::erase_if(model.variables,
                  [](const auto& entry) { return entry.first.second == currentDevice; });
  });
}

// Memory that has overflowed counts as part of the device, and as used. The host's room does not
// count as free, because on an integrated GPU that can be the very RAM that the device's figure
// has.
inline void memoryInfo(ApiCall& call, size_t* free, size_t* total) {
  call.forward();
  if (!call.isVirtual() && !hasOverflowed) return;
  call.model().locked([&](Model& model) {
    if (call.isVirtual() && free)
      *free = Machine::ofProcess().memory - model.memory.bytesOn(currentDevice);
    if (call.isVirtual() && total) *total = Machine::ofProcess().memory;
    if (total) *total += model.memory.overflowBytesOf(currentDevice);
  });
}

// Returns null for an address that is in no live block.
inline std::shared_ptr<Block> liveBlockAt(ApiCall& call, const void* address) {
  return call.model().locked([&](Model& model) {
    const auto block = model.memory.placeOf(address).block;
    return block && !block->isFreed ? block : nullptr;
  });
}

inline std::shared_ptr<Block> hostBlockAt(ApiCall& call, const void* address) {
  auto block = liveBlockAt(call, address);
  call.require(block && block->isOnHost());
  return block;
}

// The host and the devices share one address space.
inline void devicePointerOf(ApiCall& call, void** output, void* address, unsigned /*flags*/) {
  hostBlockAt(call, address);
  give(call, output, address);
}

inline void hostFlags(ApiCall& call, unsigned* flags, void* address) {
  give(call, flags, hostBlockAt(call, address)->flags);
}

inline void addressRange(ApiCall& call, void** base, size_t* size, void* address) {
  const auto block = liveBlockAt(call, address);
  call.require(block != nullptr, Code::NotFound);
  if (base) *base = reinterpret_cast<void*>(block->base);
  if (size) *size = block->size;
}

// Both vendors' structs start like this one.
struct PointerAttributes {
  int type;
  int device;
  const void* devicePointer;
  const void* hostPointer;
};

struct HipPointerAttributes {
  PointerAttributes common;
  int isManaged;
  unsigned flags;
};

inline constexpr int kDeviceMemoryType = 2;

inline int memoryTypeOf(const Block& block) {
  return block.kind == MemoryKind::Managed ? 3 : block.isOnHost() ? 1 : kDeviceMemoryType;
}

// The program has asked for device memory, so that is what the queries say of an overflow.
inline void pointerAttributes(ApiCall& call, PointerAttributes* output, const void* address) {
  constexpr int kNoDevice = -2;
  call.forward();
  if (call.isVirtual()) {
    const auto block = liveBlockAt(call, address);
    if (!block) return give(call, output, {0, kNoDevice, nullptr, address});
    give(call, output,
         {memoryTypeOf(*block), block->device, address, block->isOnHost() ? address : nullptr});
  }
  if (isInOverflow(call, address)) *output = {kDeviceMemoryType, output->device, address, nullptr};
}

inline void hipPointerAttributes(ApiCall& call, HipPointerAttributes* output, const void* address) {
  call.forward();
  if (call.isVirtual()) {
    const auto block = liveBlockAt(call, address);
    give(call, output, {{}, block && block->kind == MemoryKind::Managed, block ? block->flags : 0});
  }
  pointerAttributes(call, &output->common, address);
  if (isInOverflow(call, address)) output->isManaged = 0;
}

// The vendors number these attributes alike.
enum class PointerAttribute : int {
  MemoryType = 2,
  DevicePointer = 3,
  HostPointer = 4,
  IsManaged = 8,
  Device = 9
};

inline void pointerAttribute(ApiCall& call, void* output, PointerAttribute attribute,
                             void* address) {
  call.forward();
  const auto giveNumber = [&](int number) { give(call, static_cast<int*>(output), number); };
  if (isInOverflow(call, address)) {
    if (attribute == PointerAttribute::MemoryType) return giveNumber(kDeviceMemoryType);
    if (attribute == PointerAttribute::IsManaged) return giveNumber(0);
  }
  if (!call.isVirtual()) return;
  const auto block = liveBlockAt(call, address);
  call.require(block != nullptr);
  const bool isManaged = block->kind == MemoryKind::Managed;
  switch (attribute) {
    case PointerAttribute::MemoryType:
      return giveNumber(isManaged && !call.isHip() ? 2 : memoryTypeOf(*block));
    case PointerAttribute::HostPointer: call.require(block->isOnHost()); [[fallthrough]];
    case PointerAttribute::DevicePointer: return give(call, static_cast<void**>(output), address);
    case PointerAttribute::IsManaged: return giveNumber(isManaged);
    case PointerAttribute::Device: return giveNumber(block->device);
  }
  call.unsupported("attribute " + std::to_string(static_cast<int>(attribute)) + " of " +
                   call.name());
}

// A pool keeps nothing back, so all of its figures are 0. Its first three attributes are switches.
inline void poolAttribute(ApiCall& call, Handle /*pool*/, int attribute, void* output) {
  if (attribute <= 3) return give(call, static_cast<int*>(output), 0);
  give(call, static_cast<uint64_t*>(output), 0);
}

}  // namespace hostfence::runtime::api
