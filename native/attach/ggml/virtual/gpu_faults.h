#pragma once

#include <string>

#include "attach/ggml/abi/abi.h"

namespace hostfence::ggml {

// ggml's CPU kernels use only a tensor's own bytes, but its CUDA and HIP kernels read past some
// operands, and ROCm leaves the page after an allocation unmapped. This returns how the graph's
// pinned operands would fail on such a GPU, or nothing. Weights are left out, because the virtual
// device lays them out differently from a real one.
std::string faultOnGpu(const Graph& graph);

}  // namespace hostfence::ggml
