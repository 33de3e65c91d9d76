// The all-reduce that a backend offers to ggml's tensor parallelism. Like NCCL's, it is one piece
// of work on all the streams, and the host does not wait for it.

#include "attach/ggml/virtual/virtual_gpu.h"

#include <algorithm>
#include <memory>
#include <vector>

#include "attach/ggml/abi/layout.h"
#include "attach/ggml/graph/tensors.h"

namespace hostfence::ggml {
namespace {

using Team = std::vector<Backend*>;

// These calls go through the tables, so that the checker learns of the order.
void follow(Backend* later, Backend* earlier) {
  Dev* device = fieldsOf(earlier).device;
  Event* event = device->table.createEvent(device);
  if (!event) throw std::bad_alloc();
  tableOf(earlier).recordEvent(earlier, event);
  tableOf(later).waitEvent(later, event);
  device->table.freeEvent(device, event);
}

void* createTeam(Backend** backends, size_t count) noexcept {
  Registry* own = fieldsOf(backends[0]).device->registry;
  const auto isOwn = [&](Backend* backend) { return fieldsOf(backend).device->registry == own; };
  if (!std::all_of(backends, backends + count, isOwn)) return nullptr;
  try {
    return new Team(backends, backends + count);
  } catch (const std::bad_alloc&) {
    return nullptr;  // ggml then uses its fallback.
  }
}

void freeTeam(Team* team) { delete team; }

bool allReduce(Team* team, Tensor** tensors) noexcept {
  struct Part {
    DeviceAddress memory;
    bool counts;  // A device whose slice is empty has computed nothing.
  };
  std::vector<Part> parts;
  for (const Tensor* tensor : std::span(tensors, team->size())) {
    if (tensor->type != kTypeF32) return false;
    parts.push_back(
        {toDeviceAddress(bufferOf(*tensor), tensor->data), (tensor->flags & kComputeFlag) != 0});
  }
  const uint64_t count = footprintOf(*tensors[0]).span().size() / sizeof(float);
  const std::span others = std::span(*team).subspan(1);
  for (Backend* other : others) follow(team->front(), other);
  enqueueOnVirtualBackend(team->front(), [parts, count] {
    for (uint64_t i = 0; i < count; ++i) {
      const auto element = [&](const Part& part) -> float& {
        return reinterpret_cast<float*>(part.memory.address)[i];
      };
      float sum = 0;
      for (const Part& part : parts) sum += part.counts ? element(part) : 0;
      for (const Part& part : parts) element(part) = sum;
    }
  });
  for (Backend* other : others) follow(other, team->front());
  return true;
}

}  // namespace

void* allReduceFunction(std::string_view name) {
  if (name == "ggml_backend_comm_init") return reinterpret_cast<void*>(createTeam);
  if (name == "ggml_backend_comm_free") return reinterpret_cast<void*>(freeTeam);
  return name == "ggml_backend_comm_allreduce_tensor" ? reinterpret_cast<void*>(allReduce)
                                                      : nullptr;
}

}  // namespace hostfence::ggml
