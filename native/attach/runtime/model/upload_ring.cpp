#include "attach/runtime/model/upload_ring.h"

#include <algorithm>
#include <cstring>
#include <stdexcept>
#include <utility>

#include "attach/runtime/model/model.h"
#include "attach/runtime/model/own_calls.h"

namespace hostfence::runtime {
namespace {

constexpr uint64_t kLeastSlot = uint64_t{1} << 20;
constexpr uint64_t kUploadAlignment = 256;

}  // namespace

// One call's hold on the ring. While any thread captures a graph, a wait or an allocation on
// another spoils that capture, unless the thread is in the relaxed mode.
class UploadRing::Turn {
 public:
  Turn(UploadRing& ring, ApiCall& call) : lock_(ring.mutex_), call_(call) {
    ring.call_ = &call;
    call_.issue(ownCallsFor(call_).exchangeCaptureMode, &mode_);
  }
  ~Turn() { call_.issue(ownCallsFor(call_).exchangeCaptureMode, &mode_); }
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;

 private:
  static constexpr int kRelaxed = 2;

  std::lock_guard<std::mutex> lock_;
  ApiCall& call_;
  int mode_ = kRelaxed;
};

std::shared_ptr<UploadRing> ringOf(Model& model, RuntimeStream& stream) {
  if (!stream.ring)
    stream.ring = std::make_shared<UploadRing>(stream, model.reporter().options().ringDepth);
  return stream.ring;
}

void waitForStream(ApiCall& call, const RuntimeStream& stream) {
  if (!call.issue(ownCallsFor(call).waitForStream, stream.facts.handle))
    throw std::runtime_error("a wait for the stream failed");
}

bool UploadRing::stage(ApiCall& call, std::span<const std::byte> bytes,
                       const std::function<void(const void*)>& submit) {
  const Turn turn(*this, call);
  Slot* slot = slotWithRoom(bytes.size());
  if (!slot) return false;
  const void* staged = static_cast<std::byte*>(slot->memory) + slot->used;
  const Place place =
      call.model().locked([&](Model& model) { return model.memory.placeOf(staged); });
  // The device's addresses spare the copy a fault for each store beside a pending upload.
  if (Sanitizer* sanitizer = call.model().reporter().sanitizer(); sanitizer && place.block) {
    const Access filling{
        place.block->id, Mode::Write, {place.offset, bytes.size()}, "a ring slot", {}};
    sanitizer->access(kHost, {&filling, 1}, call.site());
  }
  std::memcpy(place.deviceView, bytes.data(), bytes.size());
  slot->used += roundUp(bytes.size(), kUploadAlignment);
  submit(staged);
  slot->lastUse = stream_.submitted();
  slot->isFenced = false;
  return true;
}

UploadRing::Slot* UploadRing::slotWithRoom(uint64_t bytes) {
  Slot& current = slots_[ring_.current()];
  if (!isPending(ring_.current())) current.used = 0;
  if (current.used + bytes <= current.size) return &current;
  if (current.fence && isPending(ring_.current()) && !current.isFenced)
    current.isFenced =
        call_->issue(ownCallsFor(*call_).record, current.fence, stream_.facts.handle);

  Model& model = call_->model();
  const uint64_t whole = model.reporter().options().ringCap;
  const uint64_t cap = whole - std::min(whole, model.ringBytes - ring_.bytes());
  const auto next = ring_.acquire(std::max(bytes, std::min(kLeastSlot, cap / slots_.size())), cap);
  if (!next) return nullptr;
  slots_[*next].used = 0;
  return &slots_[*next];
}

void UploadRing::clear(ApiCall& call) {
  const Turn turn(*this, call);
  ring_.clear();
}

void UploadRing::releaseIdle(ApiCall& call) {
  const Turn turn(*this, call);
  ring_.releaseIdle();
}

void UploadRing::wait(size_t slot) {
  const Slot& used = slots_[slot];
  if (!used.isFenced || !call_->issue(ownCallsFor(*call_).waitForEvent, used.fence))
    waitForStream(*call_, stream_);
}

bool UploadRing::allocate(size_t slot, uint64_t bytes) {
  constexpr unsigned kPortable = 1;
  constexpr unsigned kNoTiming = 2;
  const OwnCalls& functions = ownCallsFor(*call_);
  Slot made{nullptr, bytes};
  if (!call_->issue(functions.allocatePinned, &made.memory, size_t{bytes}, kPortable)) {
    clearLastError(*call_);
    return false;
  }
  // An event can be recorded only on the device that it was made on.
  if (currentDevice == stream_.facts.device)
    call_->issue(functions.createEvent, &made.fence, kNoTiming);
  slots_[slot] = made;
  call_->model().ringBytes += bytes;
  call_->model().reporter().countRingBytes(static_cast<int64_t>(bytes));
  return true;
}

void UploadRing::release(size_t slot) {
  const Slot released = std::exchange(slots_[slot], {});
  if (released.fence) call_->issue(ownCallsFor(*call_).destroyEvent, released.fence);
  call_->issue(ownCallsFor(*call_).freePinned, released.memory);
  call_->model().ringBytes -= released.size;
  call_->model().reporter().countRingBytes(-static_cast<int64_t>(released.size));
}

}  // namespace hostfence::runtime
