#include "attach/runtime/entry/api_call.h"

#include <new>
#include <stdexcept>
#include <utility>

#include "attach/runtime/model/model.h"

namespace hostfence::runtime {
namespace {

void cannotBeMade(ApiCall& call) {
  if (call.isVirtual()) call.unsupported(call.name());
  call.model().stop(std::string("the program called ") + call.name() +
                    ", but has loaded no runtime with that function; with no GPU, use "
                    "--virtual-cuda or --virtual-hip");
}

void noteMissed(const Binding& binding) noexcept {
  try {
    throw std::runtime_error("hostfence does not know what it accesses or waits for");
  } catch (...) {
    Reporter& reporter = Model::of(*binding.front).reporter();
    reporter.onDropped(binding.name.c_str(), reporter.call(binding.name.c_str()));
  }
}

}  // namespace

Model& ApiCall::model() const { return Model::of(front()); }

const CallRef& ApiCall::site() {
  if (!site_) site_ = model().reporter().call(name());
  return site_;
}

Word ApiCall::forwardForResult() {
  if (isVirtual() || std::exchange(isForwarded_, true)) return result_;
  ++depthInReal;
  result_ = callThrough_(invoke_, binding_.real);
  --depthInReal;
  return result_;
}

void ApiCall::forward() {
  if (const auto code = static_cast<Code>(forwardForResult()); code != Code::Success)
    throw Failure{code};
}

void ApiCall::refuse(Code code) {
  if (isVirtual()) throw Failure{code};
  // The real call may block, so it is made once the handler's locks are released.
  throw std::runtime_error("the runtime took a call that hostfence holds to be invalid");
}

void ApiCall::unsupported(const std::string& what) {
  if (!isVirtual()) throw std::runtime_error("hostfence does not follow " + what);
  model().stop("the virtual runtime does not implement " + what +
               "; avoid that call, or use --check-runtime on a machine with a GPU");
}

Word ApiCall::resultOfException() noexcept {
  Code code = Code::Unknown;
  bool isOwnFailure = true;
  try {
    throw;
  } catch (const Failure& failure) {
    code = failure.code;
    isOwnFailure = false;
  } catch (const std::bad_alloc&) {
    code = Code::OutOfMemory;
  } catch (...) {
    code = Code::Unknown;
  }
  if (!isVirtual()) code = static_cast<Code>(forwardForResult());
  // A call that the real runtime has turned down did nothing that could have been checked.
  if (isOwnFailure && (isVirtual() || code == Code::Success))
    model().reporter().onDropped(name(), site());
  if (!isVirtual()) {
    model();  // Even a program whose calls all fail, as they do with no GPU, has used its runtime.
    return result_;
  }
  if (code != Code::NotReady && front().library != Library::CudaDriver) lastError = code;
  return static_cast<Word>(code);
}

Function hostfence_runtime_enter(Export* called) {
  const Binding* binding = called->binding.load(std::memory_order_acquire);
  if (!binding) called->binding = binding = &bind(*called->front, called->name);
  const bool isNested = ApiCall::depthInReal > 0;
  if (binding->real && (!binding->handler || isNested)) {
    if (binding->isMissed && !isNested) noteMissed(*binding);
    return reinterpret_cast<Function>(binding->real);
  }
  ApiCall::entering = binding;
  void* const stopper = reinterpret_cast<void*>(&Entry<cannotBeMade>::run);
  return reinterpret_cast<Function>(binding->handler ? binding->handler : stopper);
}

}  // namespace hostfence::runtime
