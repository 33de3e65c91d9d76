#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace hostfence {

// A call stack, innermost frame first. Native frames stay addresses until a report needs names.
class Stack {
 public:
  Stack() = default;
  explicit Stack(std::vector<std::string> frames) : frames_(std::move(frames)) {}
  explicit Stack(std::vector<uintptr_t> addresses, std::vector<std::string> pythonFrames = {})
      : addresses_(std::move(addresses)), frames_(std::move(pythonFrames)) {}

  static Stack capture();
  // From inside a signal handler: the stack of the code that the signal interrupted.
  static Stack captureInterrupted();

  // Source lines come from another program, which can take seconds on a large library.
  enum class Detail : uint8_t { Names, Lines };

  // One line a frame, without hostfence's own: `FUNCTION at FILE:LINE (LIBRARY+OFFSET)`, as far as
  // those are known. In Python, its frames take the place of the interpreter's and PyTorch's.
  std::vector<std::string> describe(Detail detail = Detail::Lines) const;

  // A Windows program has no names for the functions that it does not export. One that logs its own
  // name can still be told by that, because its code takes the address of the text.
  bool hasUnnamedFunctionThatMentions(std::string_view text) const;

  const std::vector<uintptr_t>& addresses() const { return addresses_; }

 private:
  std::vector<uintptr_t> addresses_;
  std::vector<std::string> frames_;
};

// One call from the program into the checked API. All of the call's accesses share it.
struct Call {
  std::string name;
  Stack stack;
};

using CallRef = std::shared_ptr<const Call>;

// The call that is under way, with its stack. `name` must be a constant. Cheap from the second time
// that a thread comes by the same path.
CallRef captureCall(const char* name);

// For a thread that works on behalf of a Python thread, as autograd's does. Its stacks go on with
// these frames, one on each line, until others are lent.
void lendFramesToThisThread(std::string_view frames);

}  // namespace hostfence
