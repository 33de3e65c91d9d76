#pragma once

#include "attach/ggml/tracking/access_list.h"

namespace hostfence::ggml {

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

  // Like `Attachment::attempt`, for a step that may call `run`. Returns the step's answer, or
  // false.
  template <typename Step>
  bool attemptAround(const Attachment& attachment, const char* call, Step step) {
    try {
      return step();
    } catch (...) {
      if (state_ == State::UnderWay) throw;
      attachment.noteDropped(call);
      return false;
    }
  }

  bool isDone() const { return state_ == State::Done; }

 private:
  enum class State : uint8_t { NotBegun, UnderWay, Done };
  State state_ = State::NotBegun;
};

}  // namespace hostfence::ggml
