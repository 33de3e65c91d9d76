#include "attach/ggml/virtual/virtual_gpu.h"

#include <algorithm>
#include <array>
#include <bit>
#include <string_view>

#include "attach/ggml/abi/api.h"
#include "attach/ggml/graph/tensors.h"
#include "attach/ggml/virtual/memory.h"

namespace hostfence::ggml {
namespace {

// Before attention, flash_attn_mask_to_KV_max scans the mask in whole tiles of rows. A tile has
// from 16 to 64 columns, which the query heads that share a key head divide among them.
uint64_t rowsReadPastMask(const Tensor& attention) {
  const Tensor& queries = *attention.sources[0];
  const Tensor& keys = *attention.sources[1];
  const bool isScanned =
      keys.shape[1] % 256 == 0 && (queries.shape[1] >= 1024 || queries.shape[3] > 1);
  if (!isScanned) return 0;
  const auto rows = static_cast<uint64_t>(queries.shape[1]);
  const auto sharing = static_cast<uint64_t>(queries.shape[2] / keys.shape[2]);
  const uint64_t heads = std::min<uint64_t>(std::bit_ceil(sharing), 8);
  const uint64_t read = roundUp(rows, std::clamp(std::bit_ceil(rows), 16 / heads, 64 / heads));
  // Older builds pad the mask themselves.
  return read - std::min(read, static_cast<uint64_t>(attention.sources[3]->shape[1]));
}

uint64_t bytesReadPast(const Tensor& node, const Tensor& operand) {
  const std::string_view op = api().opName(node.op);
  if (op == "FLASH_ATTN_EXT" && &operand == node.sources[3]) {
    return rowsReadPastMask(node) * operand.stride[1];
  }
  const auto block = static_cast<uint64_t>(api().blockSize(operand.type));
  if (!op.starts_with("MUL_MAT") || &operand != node.sources[0] || block == 1) return 0;
  // A product takes a quantized row as if it were padded to a multiple of 512 elements.
  const auto length = static_cast<uint64_t>(operand.shape[0]);
  return (roundUp(length, 512) - length) / block * api().typeSize(operand.type);
}

// Attention and fused kernels tell by a view's root whether two tensors are the same memory.
bool hasLostItsRoot(const Tensor& tensor) {
  constexpr auto kViews =
      std::to_array<std::string_view>({"VIEW", "RESHAPE", "PERMUTE", "TRANSPOSE"});
  return !tensor.viewRoot &&
         std::find(kViews.begin(), kViews.end(), api().opName(tensor.op)) != kViews.end();
}

std::string faultAt(const Tensor& node, const Tensor& operand) {
  Buffer* buffer = bufferOf(operand);
  if (!buffer || !operand.data || !isOnHost(operand) || fieldsOf(buffer).usage == Usage::Weights ||
      !virtualAllocationOf(buffer)) {
    return {};
  }
  const uint64_t reach = footprintOf(operand).span().end + bytesReadPast(node, operand);
  const uint64_t mapped = roundUp(fieldsOf(buffer).size, pageSize());
  if (reach <= mapped && !hasLostItsRoot(operand)) return {};
  std::string label;
  appendLabel(label, operand);
  const std::string use = std::string(api().opName(node.op)) + " reads '" + label + "'";
  if (reach <= mapped) return use + ", a view that has no root";
  return use + " as CUDA and HIP do, which ends " + std::to_string(reach - mapped) +
         " bytes past the pages of its buffer";
}

}  // namespace

std::string faultOnGpu(const Graph& graph) {
  for (const Tensor* node : nodesOf(graph)) {
    if (!isComputed(*node)) continue;
    for (const Tensor* operand : node->sources) {
      if (!operand) continue;
      if (std::string fault = faultAt(*node, *operand); !fault.empty()) return fault;
    }
  }
  return {};
}

}  // namespace hostfence::ggml
