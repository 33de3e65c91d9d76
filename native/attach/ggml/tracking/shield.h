#pragma once

#include "attach/ggml/tracking/access_list.h"
#include "attach/ggml/tracking/process.h"

// ggml and its callers are C, or C++ that expects nothing to be thrown. So a failure of hostfence's
// own ends here. It counts as a dropped call, which keeps the run from passing, and the program's
// call goes ahead.
namespace hostfence::ggml {

// For a catch block.
inline void noteDropped(const char* call) noexcept {
  Reporter& reporter = Process::get().reporter();
  reporter.onDropped(call, reporter.call(call));
}

// Returns whether `step` came to its end. It must not call into the backend.
template <typename Step>
bool attempt(const char* call, Step step) noexcept {
  try {
    step();
    return true;
  } catch (...) {
    noteDropped(call);
    return false;
  }
}

// The same for a step that installs hooks, without which no policy protects the program.
template <typename Step>
void attemptToHook(const char* call, Step step) noexcept {
  try {
    step();
  } catch (...) {
    Process::get().noteNotHooked(call);
  }
}

// Gives one piece of declared work to a backend. What the backend itself throws, as Vulkan's does,
// is the program's to catch.
class Handover {
 public:
  template <typename Submit>
  void run(Submit submit) {
    state_ = State::UnderWay;
    const DeclaredWork declared;
    submit();
    state_ = State::Done;
  }

  // Like `attempt`, for a step that may call `run`. Returns the step's answer, or false.
  template <typename Step>
  bool attemptAround(const char* call, Step step) {
    try {
      return step();
    } catch (...) {
      if (state_ == State::UnderWay) throw;
      noteDropped(call);
      return false;
    }
  }

  bool isDone() const { return state_ == State::Done; }

 private:
  enum class State : uint8_t { NotBegun, UnderWay, Done };
  State state_ = State::NotBegun;
};

}  // namespace hostfence::ggml
