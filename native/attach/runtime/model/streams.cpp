#include "attach/runtime/model/streams.h"

#include <algorithm>
#include <atomic>

#include "attach/runtime/model/capture.h"
#include "attach/runtime/model/machine.h"

namespace hostfence::runtime {
namespace {

constexpr uintptr_t kLegacyHandle = 1;
constexpr uintptr_t kPerThreadHandle = 2;

uint64_t threadNumber() {
  static constinit std::atomic<uint64_t> last{0};
  static constinit thread_local uint64_t own = 0;
  return own != 0 ? own : own = ++last;
}

}  // namespace

RuntimeStream::RuntimeStream(Reporter& reporter, std::string name, Facts own,
                             std::shared_ptr<Engine> engine)
    : TrackedStream(reporter, std::move(name)), facts(own) {
  if (engine) queue_.emplace(std::move(engine));
}

void RuntimeStream::enqueue(std::function<void()> run) {
  hasChanged_ = true;
  if (!queue_ || !run) return;
  queue_->enqueue(std::move(run));
  hasNewEffects_ = true;
}

std::shared_ptr<VirtualFence> RuntimeStream::fenceAfterEffects() {
  if (queue_ && std::exchange(hasNewEffects_, false)) effectsFence_ = queue_->record();
  return effectsFence_;
}

FencedEvent RuntimeStream::tail() {
  if (queue_ && std::exchange(hasChanged_, false)) tailFence_ = queue_->record();
  return {record(), tailFence_};
}

void RuntimeStream::follow(const FencedEvent& event, const CallRef& call) {
  if (event.tracked.stream.get() == this) return;
  wait(event.tracked, call);
  if (!queue_ || !event.fence) return;
  queue_->wait(*event.fence);
  hasChanged_ = hasNewEffects_ = true;
}

std::shared_ptr<RuntimeStream> Streams::add(RuntimeStream::Facts facts) {
  // The stream that had this handle has gone by a call that hostfence does not follow.
  if (const auto stale = tracker_.streamAt(facts.handle))
    destroy(static_cast<RuntimeStream&>(*stale));
  const std::string name = "stream " + std::to_string(++lastNumber_);
  const auto stream = std::make_shared<RuntimeStream>(reporter_, name, facts, engine_);
  tracker_.addStream(facts.handle, stream);
  return live_.emplace_back(stream);
}

std::shared_ptr<RuntimeStream> Streams::makeHidden(std::string name, int device) const {
  return std::make_shared<RuntimeStream>(reporter_, std::move(name),
                                         RuntimeStream::Facts{newHandle(), device}, engine_);
}

std::shared_ptr<RuntimeStream> Streams::defaultStream(bool isPerThread, int device) {
  const uint64_t thread = isPerThread ? threadNumber() : 0;
  std::shared_ptr<RuntimeStream>& stream = defaults_[{device, thread}];
  if (stream) return stream;
  std::string name = "the default stream";
  if (isPerThread) name += " of thread " + std::to_string(thread);
  if (device != 0) name += " on device " + std::to_string(device);
  const RuntimeStream::Facts facts{reinterpret_cast<Handle>(isPerThread ? kPerThreadHandle : 0),
                                   device, isPerThread};
  return stream =
             live_.emplace_back(std::make_shared<RuntimeStream>(reporter_, name, facts, engine_));
}

std::shared_ptr<RuntimeStream> Streams::at(ApiCall& call, Handle handle) {
  const uintptr_t number = addressOf(handle);
  if (number <= kPerThreadHandle)
    return defaultStream(number == 0 ? call.isPerThread() : number != kLegacyHandle, currentDevice);
  if (const auto known = tracker_.streamAt(handle))
    return std::static_pointer_cast<RuntimeStream>(known);
  if (call.isVirtual()) call.refuse(Code::InvalidResourceHandle);
  // A call that is not followed has made this stream. Taking it as blocking adds order at worst.
  return add({handle, currentDevice, true});
}

void Streams::destroy(RuntimeStream& stream) {
  const auto last = stream.shared_from_this();
  std::erase_if(destroyed_, [](const Destroyed& gone) {
    return gone.tail.tracked.stream->isSettled(gone.tail.tracked);
  });
  destroyed_.push_back({stream.facts, stream.tail(), false});
  stream.close();
  tracker_.forgetStream(stream.facts.handle);
  std::erase_if(live_, [&](const auto& live) { return live == last; });
}

void Streams::followDefault(ApiCall& call, RuntimeStream& stream, bool isOperation) {
  if (!stream.facts.handle) followBlocking(call, stream);
  if (!isOperation) return;
  ++stream.operations_;
  const auto found = defaults_.find({stream.facts.device, 0});
  if (!stream.facts.isBlocking || found == defaults_.end()) return;
  RuntimeStream& legacy = *found->second;
  if (std::exchange(stream.legacysWhenFollowed_, legacy.operations_) != legacy.operations_)
    stream.follow(legacy.tail(), call.site());
}

void Streams::followBlocking(ApiCall& call, RuntimeStream& legacy) {
  const auto blocks = [&](const RuntimeStream::Facts& facts) {
    return facts.isBlocking && facts.device == legacy.facts.device;
  };
  for (const auto& other : live_) {
    if (!blocks(other->facts)) continue;
    if (other->captured.capture) other->captured.capture->fail(call, Code::StreamCaptureImplicit);
    if (std::exchange(other->ownWhenLegacyFollowed_, other->operations_) != other->operations_)
      legacy.follow(other->tail(), call.site());
  }
  for (Destroyed& gone : destroyed_) {
    if (blocks(gone.facts) && !std::exchange(gone.isFollowedByLegacy, true))
      legacy.follow(gone.tail, call.site());
  }
}

std::vector<FencedEvent> Streams::tails(std::optional<int> device) {
  std::vector<FencedEvent> events;
  for (const auto& stream : live_) {
    if (device.value_or(stream->facts.device) == stream->facts.device)
      events.push_back(stream->tail());
  }
  for (const Destroyed& gone : destroyed_) {
    if (device.value_or(gone.facts.device) == gone.facts.device) events.push_back(gone.tail);
  }
  return events;
}

bool Streams::isAnyCapturing(int device) const {
  return std::ranges::any_of(live_, [&](const auto& stream) {
    return stream->facts.device == device && stream->captured.capture;
  });
}

void Streams::serializeDevices(ApiCall& call, std::initializer_list<int> others,
                               const std::function<void(RuntimeStream&)>& submit) {
  const auto own = at(call, nullptr);
  for (const int device : others) {
    const auto other = defaultStream(false, device);
    followDefault(call, *other);
    own->follow(other->tail(), call.site());
  }
  submit(*own);
  for (const int device : others) defaultStream(false, device)->follow(own->tail(), call.site());
}

void Streams::dropRings(int device) {
  for (const auto& stream : live_) {
    if (stream->facts.device == device) stream->ring = nullptr;
  }
}

void waitOnHost(ApiCall& call, std::span<const FencedEvent> events) {
  call.forward();
  for (const FencedEvent& event : events) {
    if (event.fence) event.fence->wait();
  }
  for (const FencedEvent& event : events) TrackedStream::waitedOnHost(event.tracked, call.site());
}

void queryOnHost(ApiCall& call, const FencedEvent& event) {
  // The engine does not know that a later wait has covered work which had run early.
  const bool isSettled = event.tracked.stream->isSettled(event.tracked);
  if (event.fence && !(isSettled && event.fence->isReleased()) && !event.fence->poll())
    call.refuse(Code::NotReady);
  waitOnHost(call, {&event, 1});
}

}  // namespace hostfence::runtime
