#pragma once

#include <atomic>
#include <list>
#include <string>

#include "attach/ggml/abi/abi.h"
#include "attach/ggml/tracking/backend_summary.h"
#include "attach/tracker.h"

namespace hostfence::ggml {

class Attachment;

// One of ggml's buffers. It is checked only once a stream uses it: before that nothing in it can
// race, and its usage may not be set.
struct KnownBuffer : TrackedBuffer {
  Buffer* buffer = nullptr;
  bool isPinned = false;
};

// hostfence in a ggml program: the policy, the tracker, and ggml's part of the report. There is one
// in a process, and it is never destroyed, because the program's destructors still call ggml.
class Attachment {
 public:
  // The hooks on buffers are built on everything here, and yet a buffer can first be seen anywhere.
  // So they are passed in.
  struct BufferHooks {
    // Gives null if there is nothing to check or protect, or the buffer holds no tensors.
    std::shared_ptr<KnownBuffer> (*adopt)(Attachment& attachment, Buffer* buffer);
    // Call before a buffer's memory goes. A second call does nothing.
    void (*onFree)(Attachment& attachment, Buffer* buffer);
  };

  Attachment(Reporter& reporter, BufferHooks hooks);

  std::shared_ptr<KnownBuffer> adopt(Buffer* buffer) { return hooks_.adopt(*this, buffer); }
  void onFree(Buffer* buffer) { hooks_.onFree(*this, buffer); }
  // The host buffer that has all of these addresses, or null.
  std::shared_ptr<KnownBuffer> hostBufferAt(Range addresses);
  // All memory outside ggml's buffers, with addresses for offsets. No guard can watch it. It is
  // null until a stream has used some, which `isForStream` says.
  std::shared_ptr<TrackedBuffer> programMemory(bool isForStream);

  Tracker& tracker() { return tracker_; }
  Reporter& reporter() const { return reporter_; }
  const Options& options() const { return reporter_.options(); }
  // With checking off, there is no sanitizer and a call is null.
  Sanitizer* sanitizer() const { return reporter_.sanitizer(); }
  CallRef call(const char* name) const { return reporter_.call(name); }

  Inputs inputs() const {
    const bool needsRing = options().hostCompute || options().protect;
    return options().inputs.value_or(needsRing ? Inputs::Ring : Inputs::Direct);
  }
  // Under every policy but `direct`, hostfence adds the waits that the program leaves out.
  bool addsWaits() const { return inputs() != Inputs::Direct; }

  // An eval callback may read any result of a graph. Once one is set, it counts for every
  // scheduler.
  void noteEvalCallback() { hasEvalCallback_ = true; }
  bool hasEvalCallback() const { return hasEvalCallback_; }

  // On Windows, the calls that ggml's own library makes to itself pass no entry point of ours. Its
  // allocator frees buffers in that way.
  void noteMissedInnerCalls() { missesInnerCalls_ = true; }
  bool missesInnerCalls() const { return missesInnerCalls_; }

  // The one for a device's backends, which lasts as long as the process.
  BackendSummary& summaryOf(const BackendSummary::Facts& device);
  // Prints a line in a server's log. Under `hostfence run`, the closing lines say the same.
  void logIfProtecting(const std::string& line) const;
  // With `protect`, this ends the process.
  void noteNotAttached(const std::string& reason);

  // ggml and its callers expect nothing to be thrown, so a failure of hostfence's own ends in
  // these. It counts as a dropped call, which keeps the run from passing, and the program's call
  // goes ahead. `attempt` returns whether `step`, which must not call a backend, came to its end.
  template <typename Step>
  bool attempt(const char* name, Step step) const noexcept {
    try {
      step();
      return true;
    } catch (...) {
      noteDropped(name);
      return false;
    }
  }
  // Runs a step that installs hooks. With `protect`, the step's failure ends the process.
  template <typename Step>
  void attemptToHook(const char* name, Step step) const noexcept {
    if (!attempt(name, step) && options().protect) stopUnprotected("a hook could not be installed");
  }
  // Counts the call as unchecked, because of the exception that is being handled.
  void noteDropped(const char* name) const noexcept { reporter_.onDropped(name, call(name)); }

 private:
  [[noreturn]] static void stopUnprotected(std::string_view problem) noexcept;

  Reporter& reporter_;
  const BufferHooks hooks_;
  Tracker tracker_{reporter_};
  std::shared_ptr<TrackedBuffer> programMemory_;
  std::atomic<bool> hasEvalCallback_{false};
  std::atomic<bool> missesInnerCalls_{false};
  Mutex mutex_;
  std::string whyNotAttached_;
  std::list<BackendSummary> summaries_;
};

}  // namespace hostfence::ggml
