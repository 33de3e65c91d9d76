#pragma once

#include <atomic>
#include <memory>
#include <string>

#include "attach/ggml/tracking/access_list.h"
#include "attach/ggml/tracking/backend_summary.h"
#include "attach/ggml/tracking/pending_memory.h"
#include "base/range_set.h"
#include "core/sanitizer.h"
#include "platform/fork.h"

namespace hostfence::ggml {

inline constexpr const char* kGgmlCompute = "ggml_backend_graph_compute_async";

// The order of one asynchronous backend's calls. It tells the sanitizer, and keeps for the ring,
// which runs with checking off too, how far the host has waited.
class Timeline : public std::enable_shared_from_this<Timeline> {
 public:
  struct Point {
    std::shared_ptr<Timeline> timeline;
    Tick tick;
    Recording recording;  // Empty with checking off.
  };

  Timeline(std::string name, BackendSummary& summary);
  ~Timeline();
  Timeline(const Timeline&) = delete;
  Timeline& operator=(const Timeline&) = delete;

  // Call before the backend gets the work.
  void submit(const char* call, AccessList& list) noexcept;
  void submitGraph(const Graph& graph, bool usesHostMemory) noexcept;
  // Call before the backend is freed. That is a finding if it has work pending.
  void end() noexcept;
  // What the last submit uses. Kept only if the policy adds waits.
  void noteUse(Buffer* buffer) noexcept;
  void noteUseOfEverything() noexcept { pending_.noteEverything(submitted_); }
  void noteTransfer(const void* address, uint64_t size, Mode mode) noexcept;
  Point record() noexcept;
  void waitOnStream(const char* call, const Point& point) const noexcept;
  // Call once the host has really waited.
  static void waitedOnHost(const char* call, const Point& point) noexcept;

  const std::string& name() const { return name_; }
  Tick submitted() const { return submitted_; }
  bool isPending(Tick tick) const { return tick > waited_; }
  const PendingMemory& pending() const { return pending_; }

 private:
  const std::string name_;
  BackendSummary& summary_;
  StreamId stream_{};
  BufferId itself_{};                        // Stands for the backend, which all its work uses.
  AccessList graphAccesses_{Actor::Stream};  // A backend takes one graph at a time.
  std::atomic<Tick> lastGraph_{0};
  std::atomic<Tick> submitted_{0};
  // May lag behind the checker, which also credits waits that reach here through other streams.
  // That costs the ring a needless wait at worst.
  std::atomic<Tick> waited_{0};
  Mutex mutex_;
  PendingMemory pending_;
};

}  // namespace hostfence::ggml
