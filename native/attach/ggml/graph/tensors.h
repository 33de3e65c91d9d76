#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>

#include "attach/ggml/abi/abi.h"
#include "core/check/access.h"

// Reads memory's addresses and sizes from ggml's descriptors.
namespace hostfence::ggml {

inline std::span<Tensor*> nodesOf(const Graph& graph) {
  return {graph.nodes, static_cast<size_t>(graph.nodeCount)};
}

// The tensor that owns the memory: a view's root, or else the tensor itself.
inline const Tensor* rootOf(const Tensor& tensor) {
  return tensor.viewRoot ? tensor.viewRoot : &tensor;
}

inline Range addressesOf(const void* start, uint64_t size) {
  return {reinterpret_cast<uintptr_t>(start), reinterpret_cast<uintptr_t>(start) + size};
}

Buffer* bufferOf(const Tensor& tensor);
bool isOnHost(const Tensor& tensor);
bool isPinned(Buffer* buffer);
// The range is empty for device memory.
Range hostAddressesOf(Buffer* buffer);
uint64_t offsetIn(Buffer* buffer, const std::byte* address);
// The tensor's bytes within its buffer.
Footprint footprintOf(const Tensor& tensor);
// The range runs from the tensor's first byte to its last.
Range addressesOf(const Tensor& tensor);
// Appends the name that reports give the tensor.
void appendLabel(std::string& text, const Tensor& tensor);
// Gives such words as `i32 [128], an input, used for 'Qcur-0'`. `consumer` may be null.
std::string describeTensor(const Tensor& tensor, const Tensor* consumer);

struct TensorUse {
  const Tensor* tensor;
  Mode mode;
  bool indexed;  // The op picks parts of the tensor by values that are not known until it runs.
  std::string_view op;
  const Tensor* consumer = nullptr;  // A write has none.
};

// Whether a backend runs a kernel for this node. Views and empty results have none.
bool isComputed(const Tensor& node);
// Everything that computing the graph reads and writes, in order.
void forEachUse(const Graph& graph, const std::function<void(const TensorUse&)>& visit);
// Throws the error for a tensor whose bytes are not all in its buffer.
[[noreturn]] void refuseAsOutside(const Tensor& tensor);

}  // namespace hostfence::ggml
