#pragma once

#include <optional>
#include <span>

#include "attach/ggml/abi/abi.h"

// ggml's scheduler gives a backend one split at a time, but each split shares the whole graph's
// table of use counts. That shows whether anything outside the split uses a tensor.
namespace hostfence::ggml {

// How often the whole graph has the tensor as a source, or nothing if its table lacks the tensor.
std::optional<int> useCountOf(const Graph& graph, const Tensor* tensor);

// Whether nothing but the nodes of `split` can ever read these tensors, or any view of them. Each
// must be a root. The answer is no wherever that cannot be proved.
bool arePrivateTo(const Graph& split, std::span<const Tensor* const> results);

}  // namespace hostfence::ggml
