#pragma once

#include <type_traits>

#include "attach/runtime/entry/binding.h"
#include "platform/call.h"

namespace hostfence::runtime {

using Handle = void*;

// The result codes that hostfence gives. CUDA's runtime, its driver and HIP number them alike.
// Each row has the number, the end of the name in the runtimes and in the driver, and the text.
#define HOSTFENCE_CODES(X)                                                                        \
  X(1, InvalidValue, INVALID_VALUE, "invalid argument")                                           \
  X(9, InvalidConfiguration, UNKNOWN, "invalid launch configuration")                             \
  X(12, InvalidPitchValue, UNKNOWN, "invalid pitch")                                              \
  X(13, InvalidSymbol, UNKNOWN, "invalid device symbol")                                          \
  X(21, InvalidMemcpyDirection, UNKNOWN, "invalid direction of a copy")                           \
  X(98, InvalidDeviceFunction, UNKNOWN, "invalid device function")                                \
  X(101, InvalidDevice, INVALID_DEVICE, "invalid device ordinal")                                 \
  X(400, InvalidResourceHandle, INVALID_HANDLE, "invalid handle")                                 \
  X(401, IllegalState, ILLEGAL_STATE, "the operation does not fit the present state")             \
  X(600, NotReady, NOT_READY, "device not ready")                                                 \
  X(712, HostMemoryAlreadyRegistered, HOST_MEMORY_ALREADY_REGISTERED, "already registered")       \
  X(713, HostMemoryNotRegistered, HOST_MEMORY_NOT_REGISTERED, "the memory is not registered")     \
  X(900, StreamCaptureUnsupported, STREAM_CAPTURE_UNSUPPORTED, "not allowed during a capture")    \
  X(901, StreamCaptureInvalidated, STREAM_CAPTURE_INVALIDATED, "the capture had an error")        \
  X(902, StreamCaptureMerge, STREAM_CAPTURE_MERGE, "two captures cannot be merged")               \
  X(903, StreamCaptureUnmatched, STREAM_CAPTURE_UNMATCHED, "the capture began on another stream") \
  X(904, StreamCaptureUnjoined, STREAM_CAPTURE_UNJOINED, "the capture has unjoined work")         \
  X(905, StreamCaptureIsolation, STREAM_CAPTURE_ISOLATION, "the event is outside the capture")    \
  X(906, StreamCaptureImplicit, STREAM_CAPTURE_IMPLICIT, "a blocking stream is being captured")   \
  X(907, CapturedEvent, CAPTURED_EVENT, "the event was recorded in a capture")                    \
  X(910, GraphExecUpdateFailure, GRAPH_EXEC_UPDATE_FAILURE, "the graph's shape has changed")      \
  X(999, Unknown, UNKNOWN, "unknown error")

// The vendors name the last three differently.
enum class Code : int {
#define HOSTFENCE_CODE(number, name, ...) name = (number),
  HOSTFENCE_CODES(HOSTFENCE_CODE)
#undef HOSTFENCE_CODE
      Success = 0,
  OutOfMemory = 2,
  NotFound = 500,
};

class Model;

// One call of the program's, on its way through a handler.
//
// A handler serves both runtimes. It declares work, calls `forward`, and only then credits waits
// and reads results. On a real runtime `forward` makes the program's call. On the virtual one it
// does nothing, and the model carries the work out.
class ApiCall {
 public:
  // Ends the handler, and becomes the call's result.
  struct Failure {
    Code code;
  };

  // The function that `hostfence_runtime_enter` has chosen is about to run on this thread.
  static inline constinit thread_local const Binding* entering = nullptr;
  // HIP calls its own exported functions, and those calls are not the program's.
  static inline constinit thread_local int depthInReal = 0;
  static inline constinit thread_local Code lastError = Code::Success;

  // `invoke(function)` calls a function with the handler's arguments as they are at that time.
  template <typename Invoke>
  explicit ApiCall(const Invoke& invoke)
      : binding_(*entering), invoke_(&invoke), callThrough_([](const void* own, void* function) {
          return (*static_cast<const Invoke*>(own))(function);
        }) {}

  const char* name() const { return binding_.name.c_str(); }
  const Front& front() const { return *binding_.front; }
  bool isVirtual() const { return !front().realName; }
  bool isHip() const { return front().library == Library::Hip; }
  bool isPerThread() const { return binding_.isPerThread; }

  // The first use starts checking, so a process that only asks about its GPUs has no report.
  Model& model() const;
  // The call with its stack, or null with checking off.
  const CallRef& site();

  // Makes the real call unless it has been made, and throws its failure.
  void forward();
  // The same for a function whose result is no code.
  Word forwardForResult();
  // Makes the call a success, whatever the real runtime has said, and makes no real call after
  // that.
  void succeed() {
    isForwarded_ = true;
    result_ = 0;
  }

  // Fails the call. A real runtime gives its own answer. If that is a success, the model is wrong
  // about it, and the call counts as dropped.
  [[noreturn]] void refuse(Code code);
  void require(bool holds, Code otherwise = Code::InvalidValue) {
    if (!holds) refuse(otherwise);
  }
  // Stops the virtual runtime, or counts the call as dropped on a real one.
  [[noreturn]] void unsupported(const std::string& what);

  // Makes a call of hostfence's own to the same library, which the model follows like any other.
  template <typename... Arguments>
  bool issue(std::string_view function, Arguments... arguments) const {
    entering = &bind(front(), function);
    void* const target = entering->handler ? entering->handler : entering->real;
    return target && reinterpret_cast<int (*)(Arguments...)>(target)(arguments...) == 0;
  }

  // Gives the call's result for the exception that is being handled.
  Word resultOfException() noexcept;

 private:
  const Binding& binding_;
  const void* invoke_;
  Word (*callThrough_)(const void* invoke, void* function);
  CallRef site_;
  bool isForwarded_ = false;
  Word result_ = 0;
};

// The function that a front calls for `kHandler`. A handler that takes an argument by reference may
// change it before it forwards. One that returns nothing gives the real call's result, or success.
template <auto kHandler>
struct Entry;

template <typename Result, typename... Parameters, Result (*kHandler)(ApiCall&, Parameters...)>
struct Entry<kHandler> {
  static Word run(std::remove_reference_t<Parameters>... arguments) noexcept {
    const auto invoke = [&](void* function) {
      return reinterpret_cast<decltype(&run)>(function)(arguments...);
    };
    ApiCall call(invoke);
    try {
      if constexpr (std::is_void_v<Result>) {
        kHandler(call, arguments...);
        return call.forwardForResult();
      } else if constexpr (std::is_pointer_v<Result>) {
        return reinterpret_cast<Word>(kHandler(call, arguments...));
      } else {
        return static_cast<Word>(kHandler(call, arguments...));
      }
    } catch (...) {
      return call.resultOfException();
    }
  }
};

}  // namespace hostfence::runtime
