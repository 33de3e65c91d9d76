#pragma once

#include "attach/runtime/api/allocations.h"
#include "attach/runtime/kernels/registry.h"

// A handler takes a source by reference if the ring may put a slot in its place.
namespace hostfence::runtime::api {

inline void copy(ApiCall& call, void* to, const void* from, size_t size, Direction direction) {
  submitCopy(call, {{to}, {from}, {size}, direction}, {});
}

inline void copyAsync(ApiCall& call, void* to, const void*& from, size_t size, Direction direction,
                      Handle stream) {
  submitCopy(call, {{to}, {from}, {size}, direction}, {stream, true}, &from);
}

inline void copyWithStream(ApiCall& call, void* to, const void* from, size_t size,
                           Direction direction, Handle stream) {
  submitCopy(call, {{to}, {from}, {size}, direction}, {stream, false});
}

template <Direction kDirection>
void copyAs(ApiCall& call, void* to, const void* from, size_t size) {
  copy(call, to, from, size, kDirection);
}

template <Direction kDirection>
void copyAsyncAs(ApiCall& call, void* to, const void*& from, size_t size, Handle stream) {
  copyAsync(call, to, from, size, kDirection, stream);
}

inline void copy2d(ApiCall& call, void* to, size_t toPitch, const void* from, size_t fromPitch,
                   size_t width, size_t height, Direction direction) {
  submitCopy(call, {{to, toPitch}, {from, fromPitch}, {width, height}, direction}, {});
}

inline void copy2dAsync(ApiCall& call, void* to, size_t toPitch, const void*& from,
                        size_t fromPitch, size_t width, size_t height, Direction direction,
                        Handle stream) {
  submitCopy(call, {{to, toPitch}, {from, fromPitch}, {width, height}, direction}, {stream, true},
             &from);
}

// One side of a copy in three dimensions.
struct Volume {
  Handle array;
  Extent start;
  PitchedPointer memory;

  Region region(ApiCall& call) const {
    if (array) call.unsupported("copies of texture arrays");
    const size_t slice = memory.pitch * memory.height;
    const size_t offset = start.width + start.height * memory.pitch + start.depth * slice;
    return {static_cast<const char*>(memory.address) + offset, memory.pitch, slice};
  }
};

struct Copy3d {
  Volume from;
  Volume to;
  Extent extent;
  Direction direction;
};

struct PeerCopy3d {
  Volume from;
  int fromDevice;
  Volume to;
  int toDevice;
  Extent extent;
};

inline Copy copyOf(ApiCall& call, const Copy3d* given) {
  if (!given) call.refuse(Code::InvalidValue);
  return {given->to.region(call), given->from.region(call), given->extent, given->direction};
}

inline void copy3d(ApiCall& call, const Copy3d* given) {
  submitCopy(call, copyOf(call, given), {});
}

inline void copy3dAsync(ApiCall& call, const Copy3d* given, Handle stream) {
  submitCopy(call, copyOf(call, given), {stream, true});
}

inline void copyPeerAsync(ApiCall& call, void* to, int /*toDevice*/, const void* from,
                          int /*fromDevice*/, size_t size, Handle stream) {
  submitCopy(call, {{to}, {from}, {size}, Direction::DeviceToDevice}, {stream, true});
}

// The host does not wait for this copy, but both devices' default streams do, and it waits for
// them.
inline void copyPeer(ApiCall& call, void* to, int toDevice, const void* from, int fromDevice,
                     size_t size) {
  call.model().locked([&](Model& model) {
    const Copy copy{{to}, {from}, {size}, Direction::DeviceToDevice};
    model.streams.serializeDevices(call, {toDevice, fromDevice}, [&](RuntimeStream& stream) {
      model.submit(call, stream, workOf(call, copy));
    });
  });
}

inline void copyPeer3dAsync(ApiCall& call, const PeerCopy3d* given, Handle stream) {
  if (!given) call.refuse(Code::InvalidValue);
  const Copy3d plain{given->from, given->to, given->extent, Direction::DeviceToDevice};
  copy3dAsync(call, &plain, stream);
}

// A variable on a real runtime is not followed, so it has a null address there.
inline char* addressOfVariable(ApiCall& call, const void* symbol, size_t offset = 0,
                               size_t size = 0) {
  if (!call.isVirtual()) return nullptr;
  const uint64_t whole = Registry::ofProcess().sizeOfVariable(symbol).value_or(0);
  call.require(whole > 0, Code::InvalidSymbol);
  call.require(offset <= whole && size <= whole - offset);
  return call.model().locked([&](Model& model) {
    std::shared_ptr<Block>& block = model.variables[{symbol, currentDevice}];
    if (!block) block = model.memory.allocate(call, MemoryKind::Device, whole);
    return reinterpret_cast<char*>(block->base) + offset;
  });
}

inline void variableAddress(ApiCall& call, void** address, const void* symbol) {
  give(call, address, addressOfVariable(call, symbol));
}

inline void variableSize(ApiCall& call, size_t* size, const void* symbol) {
  give(call, size, Registry::ofProcess().sizeOfVariable(symbol).value_or(0));
  call.require(*size > 0, Code::InvalidSymbol);
}

inline Copy toVariable(ApiCall& call, const void* symbol, const void* from, size_t size,
                       size_t offset, Direction direction) {
  return {{addressOfVariable(call, symbol, offset, size)},
          {from},
          {size},
          direction == Direction::Inferred ? Direction::HostToDevice : direction};
}

inline Copy fromVariable(ApiCall& call, void* to, const void* symbol, size_t size, size_t offset,
                         Direction direction) {
  return {{to},
          {addressOfVariable(call, symbol, offset, size)},
          {size},
          direction == Direction::Inferred ? Direction::DeviceToHost : direction};
}

inline void copyToVariable(ApiCall& call, const void* symbol, const void* from, size_t size,
                           size_t offset, Direction direction) {
  submitCopy(call, toVariable(call, symbol, from, size, offset, direction), {});
}

inline void copyToVariableAsync(ApiCall& call, const void* symbol, const void*& from, size_t size,
                                size_t offset, Direction direction, Handle stream) {
  submitCopy(call, toVariable(call, symbol, from, size, offset, direction), {stream, true}, &from);
}

inline void copyFromVariable(ApiCall& call, void* to, const void* symbol, size_t size,
                             size_t offset, Direction direction) {
  submitCopy(call, fromVariable(call, to, symbol, size, offset, direction), {});
}

inline void copyFromVariableAsync(ApiCall& call, void* to, const void* symbol, size_t size,
                                  size_t offset, Direction direction, Handle stream) {
  submitCopy(call, fromVariable(call, to, symbol, size, offset, direction), {stream, true});
}

// `Value` is the type of the argument, and `kSize` the bytes of it that are repeated.
template <typename Value, size_t kSize = sizeof(Value)>
void fill(ApiCall& call, void* to, Value value, size_t count) {
  submitFill(call, {{to}, {count * kSize}, static_cast<uint32_t>(value), kSize}, {});
}

template <typename Value, size_t kSize = sizeof(Value)>
void fillAsync(ApiCall& call, void* to, Value value, size_t count, Handle stream) {
  submitFill(call, {{to}, {count * kSize}, static_cast<uint32_t>(value), kSize}, {stream, true});
}

inline void fill2d(ApiCall& call, void* to, size_t pitch, int value, size_t width, size_t height) {
  submitFill(call, {{to, pitch}, {width, height}, static_cast<uint32_t>(value)}, {});
}

inline void fill2dAsync(ApiCall& call, void* to, size_t pitch, int value, size_t width,
                        size_t height, Handle stream) {
  submitFill(call, {{to, pitch}, {width, height}, static_cast<uint32_t>(value)}, {stream, true});
}

inline void fill3d(ApiCall& call, PitchedPointer to, int value, Extent extent) {
  submitFill(call,
             {{to.address, to.pitch, to.pitch * to.height}, extent, static_cast<uint32_t>(value)},
             {});
}

inline void fill3dAsync(ApiCall& call, PitchedPointer to, int value, Extent extent, Handle stream) {
  submitFill(call,
             {{to.address, to.pitch, to.pitch * to.height}, extent, static_cast<uint32_t>(value)},
             {stream, true});
}

// A prefetch changes no byte, but it is an operation that the default streams order.
inline void prefetch(ApiCall& call, const void* /*address*/, size_t /*size*/, int /*device*/,
                     Handle stream) {
  call.model().locked(
      [&](Model& model) { model.submit(call, *model.streams.at(call, stream), {}); });
}

struct Location {
  int type;
  int id;
};

inline void prefetchTo(ApiCall& call, const void* address, size_t size, Location location,
                       unsigned /*flags*/, Handle stream) {
  prefetch(call, address, size, location.id, stream);
}

}  // namespace hostfence::runtime::api
