#pragma once

#include <vector>

#include "core/access.h"
#include "ggml/abi.h"

// Turns ggml's tensors and pointers into the sanitizer's accesses. For use with checking on.
//
// A buffer becomes known when asynchronous work first touches it: before that, nothing in it can
// race. From then on its table is hooked, and its blocking calls count as host accesses.
namespace hostfence::ggml {

enum class Actor : uint8_t { Host, Stream };

class AccessList {
 public:
  explicit AccessList(Actor actor) : actor_(actor) {}

  AccessList& graph(const Graph& graph);
  AccessList& tensor(const Tensor& tensor, Mode mode);
  // `size` bytes at `offset` into the tensor's data.
  AccessList& part(const Tensor& tensor, Mode mode, uint64_t offset, uint64_t size);
  AccessList& bytes(Buffer* buffer, Mode mode, const Footprint& footprint, std::string label);
  // The caller's side of an asynchronous transfer of `tensor`.
  AccessList& pointer(const void* address, Mode mode, uint64_t size, const Tensor& tensor);

  const std::vector<Access>& accesses() const { return accesses_; }

 private:
  Actor actor_;
  std::vector<Access> accesses_;
};

// Checks accesses that the host is about to make. Does nothing with checking off.
void checkHost(const char* call, const AccessList& list);

// Call before a buffer's memory goes. Does nothing for an unknown buffer, or a second time.
void onBufferFree(Buffer* buffer);

}  // namespace hostfence::ggml
