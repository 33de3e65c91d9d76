// The functions that the hook in `python/` calls through ctypes. They are no public API, and
// python/hostfence_hook/native.py is their only caller.

#include <cstring>
#include <deque>
#include <stdexcept>
#include <utility>

#include "attach/runtime/model/machine.h"
#include "attach/runtime/model/operators.h"

namespace hostfence::python {
namespace {

using namespace runtime;

// native.py has the same numbers.
enum Setting : uint8_t { kChecks = 1, kDeclaresOperators = 2, kRunsOperators = 4 };
enum Step : uint8_t { kResults = 0, kBeforeKernels = 1, kBeforeRunningOnHost = 2 };
enum OperandFlag : uint8_t { kWritten = 1, kIndexed = 2 };

// Asking for these does not start checking, so a process that only imports PyTorch has no report.
const Options& settings() {
  static const Options& options = *new Options(parseOptions(Environment::ofProcess()));
  return options;
}

bool isVirtual(bool isHip) { return isHip ? settings().virtualHip : settings().virtualCuda; }

const Binding& bindingFor(bool isHip, bool isReal) {
  static constexpr std::array kFronts{
      Front{Library::CudaRuntime, 0, nullptr}, Front{Library::CudaRuntime, 0, "CUDA"},
      Front{Library::Hip, 0, nullptr}, Front{Library::Hip, 0, "HIP"}};
  // A real runtime gets no call for an operator, so this function stands in for its answer.
  auto* const succeed = reinterpret_cast<void*>(+[]() -> Word { return 0; });
  const auto on = [&](size_t front) {
    return Binding{&kFronts[front], "a PyTorch operator", false, nullptr, succeed, false};
  };
  static const auto& bindings = *new std::array{on(0), on(1), on(2), on(3)};
  return bindings[(isHip ? 2 : 0) + (isReal ? 1 : 0)];
}

// Each operand has its address, its flags, the size of an element, its rank, its counts and its
// steps in elements. Each label ends in a null byte.
std::vector<Operand> operandsIn(std::span<const uint64_t> words, const char* labels) {
  std::vector<Operand> operands;
  for (; !words.empty(); labels += std::strlen(labels) + 1) {
    const uint64_t flags = words[1];
    const uint64_t size = words[2];
    const uint64_t rank = words[3];
    std::vector<Stride> dimensions(rank);
    for (size_t i = 0; i < rank; ++i) dimensions[i] = {words[4 + rank + i] * size, words[4 + i]};
    operands.push_back({reinterpret_cast<const void*>(words[0]), size, std::move(dimensions),
                        flags & kWritten ? Mode::Write : Mode::Read, (flags & kIndexed) != 0,
                        labels});
    words = words.subspan(4 + 2 * rank);
  }
  return operands;
}

// The hook keeps a closure for each captured operator, and frees those that it finds here.
class EndedReplays {
 public:
  static void add(uint64_t replay) noexcept try {
    const std::lock_guard lock(mutex);
    if (!ended) ended = new std::deque<uint64_t>;  // The list is never destroyed.
    ended->push_back(replay);
  } catch (const std::bad_alloc&) {
    return;  // The closure then stays.
  }

  static uint64_t take() {
    const std::lock_guard lock(mutex);
    if (!ended || ended->empty()) return 0;
    const uint64_t replay = ended->front();
    ended->pop_front();
    return replay;
  }

 private:
  static inline constinit Mutex mutex;
  static inline constinit std::deque<uint64_t>* ended = nullptr;
};

struct Request {
  int isHip;
  int device;
  Handle stream;
  int step;
  const char* name;
  const uint64_t* words;
  uint64_t wordCount;
  const char* labels;
  int (*runReplay)(uint64_t replay);
  uint64_t replay;  // It is 0 unless the operator has been captured.
};

Code declare(ApiCall& call, const Request* request, bool* isCaptured) {
  const std::vector<Operand> operands =
      operandsIn({request->words, request->wordCount}, request->labels);
  Operator declared{request->name, operands, request->step == kBeforeRunningOnHost, nullptr};
  Tally& tally = call.model().tally;
  if (request->replay != 0 && call.isVirtual()) {
    const std::shared_ptr<void> lease(
        nullptr, [replay = request->replay](void*) { EndedReplays::add(replay); });
    declared.replay = [run = request->runReplay, replay = request->replay, lease] {
      return run(replay) == 0;
    };
  }
  *isCaptured = submitOperator(call, request->stream, declared);
  if (request->step == kBeforeRunningOnHost) ++tally.operatorsRun;
  if (request->step == kBeforeKernels) ++tally.operatorsOnlyDeclared;
  return Code::Success;
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

int hostfence_python_settings(int isHip) noexcept try {
  const bool checks = settings().sanitize.value_or(false);
  const bool runs = isVirtual(isHip) && settings().runOperators;
  const bool declares = runs || (checks && (isVirtual(isHip) || settings().checkRuntime));
  return (checks ? kChecks : 0) | (declares ? kDeclaresOperators : 0) | (runs ? kRunsOperators : 0);
} catch (const std::exception&) {
  return 0;  // The first call that is checked says what is wrong with the options.
}

// Returns 1 if the stream is being captured and otherwise 0, or the runtime's error code negated.
int hostfence_python_submit(const Request* request) noexcept {
  const int chosen = std::exchange(currentDevice, request->device);
  bool isCaptured = false;
  Word code = 0;
  // With both runtimes, the one that stands in for a real one is below the one that checks.
  for (const bool isReal : {true, false}) {
    if (code != 0 || !(isReal ? settings().checkRuntime : isVirtual(request->isHip))) continue;
    ApiCall::entering = &bindingFor(request->isHip, isReal);
    code = Entry<declare>::run(request, &isCaptured);
  }
  currentDevice = chosen;
  return code != 0 ? -static_cast<int>(code) : isCaptured;
}

// A tensor may lie in pinned or managed memory, which the host's own addresses guard.
void* hostfence_python_device_address(int isHip, const void* address) noexcept {
  return Model::of(*bindingFor(isHip, false).front).locked([&](Model& model) {
    return model.memory.placeOf(address).deviceView;
  });
}

uint64_t hostfence_python_ended_replay() noexcept { return EndedReplays::take(); }

void hostfence_python_lend_frames(const char* frames) noexcept try {
  lendFramesToThisThread(frames);
} catch (const std::bad_alloc&) {
  return;
}

// Says that part of the program went unchecked, so that the run cannot pass.
void hostfence_python_drop(const char* what, const char* cause) noexcept try {
  throw std::runtime_error(cause);
} catch (...) {
  Reporter::ofProcess().onDropped(what, nullptr);
}

// The compare guard tells of a store only at the next call, which might be another test's.
void hostfence_python_look() noexcept {
  Reporter* reporter = Reporter::ofProcessIfStarted();
  if (!reporter || !reporter->sanitizer()) return;
  try {
    reporter->sanitizer()->lookEverywhere(reporter->call("the end of a test"));
  } catch (...) {
    reporter->onDropped("the look at the end of a test", nullptr);
  }
}

}  // extern "C"
#pragma GCC visibility pop

}  // namespace hostfence::python
