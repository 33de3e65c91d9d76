#pragma once

#include <functional>

#include "attach/ggml/tracking/access_list.h"
#include "attach/ggml/tracking/pending_memory.h"
#include "attach/ggml/tracking/repeated_graph.h"

namespace hostfence::ggml {

inline constexpr const char* kGgmlCompute = "ggml_backend_graph_compute_async";

// An asynchronous backend as a tracked stream. It also knows what memory its pending work uses, if
// the policy adds waits. No failure of its own leaves it.
class Timeline final : public TrackedStream {
 public:
  // `wait` makes the host wait for the backend.
  Timeline(Attachment& attachment, std::string name, Dev* device, BackendSummary& summary,
           std::function<void()> wait);
  ~Timeline() override;
  Timeline(const Timeline&) = delete;
  Timeline& operator=(const Timeline&) = delete;

  // Call these two before the backend gets the work. The first returns whether all was checked.
  bool submit(const char* call, AccessList& list) noexcept;
  void submitGraph(const Graph& graph, bool usesHostMemory) noexcept;
  // The `noteUse` functions say which memory the last submit uses.
  void noteUse(Buffer* buffer) noexcept;
  void noteUseOfEverything() noexcept { pending_.noteEverything(submitted()); }
  void noteTransfer(const void* address, uint64_t size, Mode mode) noexcept;

  TrackedEvent now() noexcept;
  void waitOnStream(const char* call, const TrackedEvent& event) const noexcept;
  // Call once the host has really waited for `event`, which is of a Timeline.
  static void hostWaited(const char* call, const TrackedEvent& event) noexcept;
  void synchronize() const { wait_(); }
  // Call before the backend is freed, which is a finding if it has work pending.
  void end() noexcept;

  Dev* device() const { return device_; }
  BackendSummary& summary() const { return summary_; }
  const PendingMemory& pending() const { return pending_; }

 private:
  void noteWaited(Tick tick) noexcept override;

  Attachment& attachment_;
  Dev* const device_;
  BackendSummary& summary_;
  const std::function<void()> wait_;
  BufferId itself_{};         // This buffer stands for the backend, which all its work uses.
  AccessList graphAccesses_;  // A backend takes one graph at a time, so one list serves them all.
  RepeatedGraph repeatedGraph_;
  std::atomic<Tick> lastGraph_{0};
  PendingMemory pending_;
};

// Waits for the backends whose pending work uses the buffer, and for no others.
void waitForUsersOf(Attachment& attachment, Buffer* buffer);
// Makes the waits that the buffer's own runtime is about to make when it frees the buffer.
void waitAsFreeWould(Attachment& attachment, Buffer* buffer);
// Whether some backend has yet to fill any of these host addresses.
bool awaitsDownload(Attachment& attachment, Range addresses);
void waitForDownloadsTo(Attachment& attachment, Range addresses);

}  // namespace hostfence::ggml
