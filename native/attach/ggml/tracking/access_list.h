#pragma once

#include <exception>
#include <span>
#include <string_view>
#include <vector>

#include "attach/ggml/tracking/attachment.h"
#include "core/check/access.h"

// Turns ggml's tensors and pointers into the sanitizer's accesses. With checking off, into none.
namespace hostfence::ggml {

enum class Actor : uint8_t { Host, Stream };

// The accesses of one call. An access that cannot be listed is left out, so that the rest are still
// checked.
class AccessList {
 public:
  // Each of ggml's buffers, with what `trackedOf` gives for it. A graph has few.
  using Seen = std::vector<std::pair<Buffer*, const TrackedBuffer*>>;

  AccessList(Attachment& attachment, Actor actor) : attachment_(attachment), actor_(actor) {}

  AccessList& graph(const Graph& graph) noexcept;
  AccessList& tensor(const Tensor& tensor, Mode mode) noexcept;
  // `size` bytes at `offset` into the tensor's data.
  AccessList& part(const Tensor& tensor, Mode mode, uint64_t offset, uint64_t size) noexcept;
  AccessList& bytes(Buffer* buffer, Mode mode, const Footprint& footprint,
                    std::string_view label) noexcept;
  // The caller's side of a transfer of `tensor`.
  AccessList& pointer(const void* address, Mode mode, uint64_t size, const Tensor& tensor) noexcept;
  Access& add(BufferId buffer, Mode mode, const Footprint& footprint, std::string_view label);
  // Keeps its memory: a graph has thousands of accesses, and most have a label to allocate.
  AccessList& clear();

  std::span<const Access> accesses() const { return accesses_.all(); }
  // Each buffer that the accesses are in, once.
  const std::vector<std::shared_ptr<const TrackedBuffer>>& buffers() const { return buffers_; }
  const Seen& seen() const { return seen_; }
  // Returns null for a buffer whose accesses cannot race.
  const TrackedBuffer* trackedOf(Buffer* buffer);
  // Throws the reason why the first access was left out, if one was.
  void requireWhole() const;
  // For the host's list: checks the accesses, which the host is about to make.
  void check(const char* call) const noexcept;

 private:
  template <typename Step>
  AccessList& orLeaveOut(Step step) noexcept;
  Access& addWithin(const TrackedBuffer& buffer, Mode mode, const Footprint& footprint,
                    const Tensor& tensor);
  const TrackedBuffer* trackedOf(const std::shared_ptr<KnownBuffer>& known);
  const TrackedBuffer* keep(std::shared_ptr<const TrackedBuffer> tracked);

  Attachment& attachment_;
  Actor actor_;
  ReusedAccesses accesses_;
  std::vector<std::shared_ptr<const TrackedBuffer>> buffers_;
  Seen seen_;
  std::exception_ptr whyLeftOut_;
};

// While one lives, this thread is carrying out work that has been declared. A backend may do that
// with ggml's blocking calls, which must not count as the host racing with that very work.
class DeclaredWork {
 public:
  DeclaredWork() { ++depth; }
  ~DeclaredWork() { --depth; }
  DeclaredWork(const DeclaredWork&) = delete;
  DeclaredWork& operator=(const DeclaredWork&) = delete;

  static inline constinit thread_local int depth = 0;
};

}  // namespace hostfence::ggml
