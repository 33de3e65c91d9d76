#pragma once

#include "attach/runtime/model/model.h"

// Copies and fills of every shape, with the order that the vendors document for each kind of
// memory.
namespace hostfence::runtime {

// The vendors number these alike.
enum class Direction : int { HostToHost, HostToDevice, DeviceToHost, DeviceToDevice, Inferred };

// Bytes, rows and slices. This is the vendors' struct too.
struct Extent {
  size_t width;
  size_t height = 1;
  size_t depth = 1;
};

struct Region {
  const void* address;
  size_t rowPitch = 0;
  size_t slicePitch = 0;
};

struct Copy {
  Region to;
  Region from;
  Extent extent;
  Direction direction;
};

struct Fill {
  Region to;
  Extent extent;
  uint32_t value;
  size_t valueSize = 1;
};

// A blocking call has the null stream, and is not asynchronous.
struct OnStream {
  Handle stream = nullptr;
  bool isAsynchronous = false;
};

// Both make a node for a graph. The caller holds the lock.
Work workOf(ApiCall& call, const Copy& copy);
Work workOf(ApiCall& call, const Fill& fill);

// `sourceArgument` is the call's own, if the ring may put a slot in its place.
void submitCopy(ApiCall& call, Copy copy, OnStream on, const void** sourceArgument = nullptr);
void submitFill(ApiCall& call, const Fill& fill, OnStream on);

}  // namespace hostfence::runtime
