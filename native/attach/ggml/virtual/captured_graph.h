#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <unordered_map>
#include <vector>

#include "attach/ggml/abi/abi.h"
#include "device/device.h"

namespace hostfence::ggml {

// A graph's descriptors as they were at submit, with the device's addresses. Like a kernel's
// arguments they are taken at the call, while the data that they point at is read later.
class CapturedGraph {
 public:
  explicit CapturedGraph(const Graph& graph);
  CapturedGraph(const CapturedGraph&) = delete;
  CapturedGraph& operator=(const CapturedGraph&) = delete;

  uint64_t uid() const { return uid_; }
  // Owners of the memory that it uses, or nothing if some has been freed since.
  std::optional<std::vector<std::shared_ptr<Allocation>>> holdMemory() const;
  Status computeOn(Backend* cpu);

 private:
  Tensor* capture(const Tensor* tensor, std::unordered_map<const Tensor*, Tensor*>& copies);

  uint64_t uid_;
  std::deque<Tensor> tensors_;
  std::vector<Tensor*> nodes_;
  std::vector<std::weak_ptr<Allocation>> memory_;
};

// Replays by the rule of ggml's CUDA and HIP backends: the same first node and the same non-zero
// uid mean the same graph, addresses unexamined. A fix that moves an address without changing the
// uid therefore fails here as it would on hardware.
class GraphCache {
 public:
  std::shared_ptr<CapturedGraph> lookUp(const Graph& graph);

 private:
  std::unordered_map<const Tensor*, std::shared_ptr<CapturedGraph>> graphs_;
};

}  // namespace hostfence::ggml
