#include "attach/runtime/model/host_function.h"

#include <algorithm>
#include <thread>
#include <utility>

#include "core/turn.h"

namespace hostfence::runtime {
namespace {

using namespace std::chrono_literals;

constexpr auto kIdleLook = 1ms;
// A host that goes on submitting may be waiting too.
constexpr auto kLongestHold = 10s;

}  // namespace

void HostFunction::expect(RuntimeStream& stream, const CallRef& call) {
  Submit submit{stream.record(), call, shared_from_this()};
  if (Sanitizer* sanitizer = reporter_.sanitizer()) sanitizer->expectHostFunction();
  ++unfinished_;
  const std::lock_guard lock(mutex_);
  submits_.push_back(std::move(submit));
}

void HostFunction::run() {
  std::unique_lock lock(mutex_);
  // A real runtime may run the function for a launch that hostfence has not followed.
  if (submits_.empty()) return lock.unlock(), body_();
  const Submit submit = std::move(submits_.front());
  submits_.pop_front();
  lock.unlock();

  const auto attempt = [&](auto step) {
    try {
      step();
    } catch (...) {
      reporter_.onDropped("a host function", submit.call);
    }
  };
  const TrackedEvent& position = submit.position;
  Sanitizer* sanitizer = reporter_.sanitizer();
  HostFunctions::Running running{position.stream->id(), position.tick, position.stream->name()};
  attempt([&] {
    if (sanitizer) sanitizer->beginHostFunction(running, submit.call);
    // The function may signal the host at any moment, by means that hostfence cannot see. So the
    // host counts as having waited for all that came before it.
    TrackedStream::waitedOnHost(position, submit.call);
  });
  body_();
  if (sanitizer) attempt([&] { sanitizer->endHostFunction(running, submit.call); });
  --unfinished_;
}

void IdleWatch::add(std::shared_ptr<VirtualFence> end) {
  const std::lock_guard lock(mutex_);
  held_.push_back(std::move(end));
  if (watchingAtForkDepth_ == forkDepth()) return;
  std::thread([this] { watch(); }).detach();
  watchingAtForkDepth_ = forkDepth();
}

void IdleWatch::watch() {
  Turn::noteOwnThread();
  uint64_t seenSubmits = submits_;
  Time::time_point idleSince = Time::now();
  Time::time_point heldSince = idleSince;
  for (;; std::this_thread::sleep_for(kIdleLook)) {
    const Time::time_point now = Time::now();
    if (const uint64_t submits = submits_; std::exchange(seenSubmits, submits) != submits)
      idleSince = now;
    const std::lock_guard lock(mutex_);
    for (; !held_.empty() && held_.front()->isReleased(); held_.pop_front()) heldSince = now;
    if (held_.empty()) return watchingAtForkDepth_.reset();
    if (now - std::max(idleSince, heldSince) < patience_ && now - heldSince < kLongestHold)
      continue;
    ++tally_.hostFunctionsRunForIdleHost;
    held_.front()->demand();
    // A program that has waited this way once will do so again.
    patience_ /= 4;
  }
}

}  // namespace hostfence::runtime
