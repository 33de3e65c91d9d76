#include "attach/tracker.h"

#include <utility>

namespace hostfence {

TrackedStream::TrackedStream(Reporter& reporter, std::string name)
    : reporter_(reporter),
      name_(std::move(name)),
      id_(reporter.sanitizer() ? reporter.sanitizer()->addStream(name_) : StreamId{}) {}

void TrackedStream::submit(Accesses accesses, const CallRef& call, std::vector<Finding>* heldBack) {
  ++submitted_;
  reporter_.countSubmit();
  if (Sanitizer* sanitizer = reporter_.sanitizer())
    sanitizer->access(id_, accesses, call, heldBack);
}

TrackedEvent TrackedStream::record() {
  TrackedEvent event;
  record(event);
  return event;
}

void TrackedStream::record(TrackedEvent& event) {
  event.tick = submitted_;
  if (event.stream.get() != this) event.stream = shared_from_this();
  if (Sanitizer* sanitizer = reporter_.sanitizer()) sanitizer->record(id_, event.recording);
}

void TrackedStream::wait(const TrackedEvent& event, const CallRef& call) const {
  if (Sanitizer* sanitizer = reporter_.sanitizer()) sanitizer->wait(id_, event.recording, call);
}

void TrackedStream::waitedOnHost(const TrackedEvent& event, const CallRef& call) {
  TrackedStream& stream = *event.stream;
  Sanitizer* sanitizer = stream.reporter_.sanitizer();
  // The checker hears first. Otherwise another thread's policy could skip a wait that the checker
  // has yet to credit.
  const bool wasPending =
      sanitizer ? sanitizer->wait(kHost, event.recording, call) : stream.isPending(event.tick);
  if (wasPending) stream.reporter_.countWait();
  stream.noteWaited(event.tick);
}

void TrackedStream::noteWaited(Tick tick) noexcept {
  Tick before = waited_;
  while (before < tick && !waited_.compare_exchange_weak(before, tick)) {
  }
}

bool TrackedStream::isSettled(const TrackedEvent& event) const {
  const Sanitizer* sanitizer = reporter_.sanitizer();
  return sanitizer ? !sanitizer->isPending(event.recording) : !isPending(event.tick);
}

void TrackedStream::close() {
  if (Sanitizer* sanitizer = reporter_.sanitizer()) sanitizer->closeStream(id_);
}

}  // namespace hostfence
