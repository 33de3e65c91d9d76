#pragma once

#include <functional>
#include <vector>

#include "core/ring.h"
#include "ggml/host_operands.h"
#include "ggml/timeline.h"

namespace hostfence::ggml {

// The ring of one ggml backend: slots in its pinned buffer type, fenced by its events. It calls
// the backend through the hooked table, so the checker sees the ring's waits like any others.
class InputRing final : private Ring::Slots {
 public:
  using Submit = std::function<Status(Graph&)>;

  InputRing(Backend* backend, const Timeline& timeline);
  // Waits for the slots, so the backend must still be alive.
  ~InputRing() override;

  // Submits the graph on a copy of its operands. Returns nothing, having done nothing, if there is
  // no slot to be had.
  std::optional<Status> submitCopy(Graph& graph, HostOperands& operands, const Submit& submit);

 private:
  struct Slot {
    Buffer* buffer = nullptr;
    Event* fence = nullptr;
    Tick tick = 0;
    uint64_t serial = 0;  // Differs for every buffer that this ring has had.
  };

  bool isPending(size_t slot) const override { return timeline_.isPending(slots_[slot].tick); }
  void wait(size_t slot) override;
  bool allocate(size_t slot, uint64_t bytes) override;
  void release(size_t slot) override;

  Backend* backend_;
  Dev* device_;
  const Timeline& timeline_;
  std::vector<Slot> slots_;
  Ring ring_;
  uint64_t lastSerial_ = 0;
};

}  // namespace hostfence::ggml
