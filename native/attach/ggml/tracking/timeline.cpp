#include "attach/ggml/tracking/timeline.h"

#include <utility>

#include "attach/ggml/abi/families.h"
#include "attach/ggml/abi/layout.h"
#include "attach/ggml/graph/tensors.h"

namespace hostfence::ggml {
namespace {

template <typename Matches>
std::shared_ptr<Timeline> timelineWhosePending(Attachment& attachment, Matches matches) {
  return std::static_pointer_cast<Timeline>(attachment.tracker().findStream(
      [&](TrackedStream& stream) { return matches(static_cast<Timeline&>(stream).pending()); }));
}

std::shared_ptr<Timeline> downloaderTo(Attachment& attachment, Range addresses) {
  return timelineWhosePending(
      attachment, [&](const PendingMemory& pending) { return pending.hasDownload(addresses); });
}

}  // namespace

Timeline::Timeline(Attachment& attachment, std::string name, Dev* device, BackendSummary& summary,
                   std::function<void()> wait)
    : TrackedStream(attachment.reporter(), std::move(name)),
      attachment_(attachment),
      device_(device),
      summary_(summary),
      wait_(std::move(wait)),
      graphAccesses_(attachment, Actor::Stream),
      repeatedGraph_(attachment) {
  if (Sanitizer* sanitizer = attachment.sanitizer())
    itself_ = sanitizer->addBuffer("backend " + this->name(), 1);
}

Timeline::~Timeline() {
  attachment_.attempt("ggml_backend_free", [&] {
    close();
    if (Sanitizer* sanitizer = attachment_.sanitizer()) sanitizer->forgetBuffer(itself_);
  });
}

bool Timeline::submit(const char* call, AccessList& list) noexcept {
  bool isNews = false;
  const bool isListed = attachment_.attempt(call, [&] {
    for (const auto& buffer : list.buffers()) {
      if (buffer->guard && summary_.noteGuard(buffer->name, *buffer->guard)) isNews = true;
    }
    if (attachment_.sanitizer()) list.add(itself_, Mode::Read, {0, 1}, "the backend");
  });
  const bool isChecked = attachment_.attempt(call, [&] {
    TrackedStream::submit(list.accesses(), attachment_.call(call));
    list.requireWhole();
  });
  if (isNews) attachment_.reporter().save();
  return isListed && isChecked;
}

void Timeline::submitGraph(const Graph& graph, bool usesHostMemory) noexcept {
  const bool isNews = summary_.countGraph(usesHostMemory, isPending(lastGraph_));
  const bool isChecking = attachment_.sanitizer() != nullptr;
  if (const BatchRef known = isChecking ? repeatedGraph_.find(graph) : nullptr) {
    attachment_.attempt(kGgmlCompute,
                        [&] { TrackedStream::submit(known, attachment_.call(kGgmlCompute)); });
  } else if (submit(kGgmlCompute, graphAccesses_.clear().graph(graph)) && isChecking) {
    repeatedGraph_.note(graph, graphAccesses_);
  }
  lastGraph_ = submitted();
  if (isNews) attachment_.reporter().save();
}

void Timeline::noteUse(Buffer* buffer) noexcept {
  const auto note = [&] {
    attachment_.adopt(buffer);  // A clear of the buffer must wait for this work.
    pending_.noteBuffer(submitted(), buffer);
  };
  if (attachment_.addsWaits() && !attachment_.attempt("a submit", note)) noteUseOfEverything();
}

void Timeline::noteTransfer(const void* address, uint64_t size, Mode mode) noexcept {
  const auto note = [&] { pending_.noteTransfer(submitted(), addressesOf(address, size), mode); };
  if (attachment_.addsWaits() && !attachment_.attempt("a submit", note)) noteUseOfEverything();
}

TrackedEvent Timeline::now() noexcept {
  TrackedEvent event{weak_from_this().lock(), submitted(), {}};
  attachment_.attempt("ggml_backend_event_record", [&] { event = record(); });
  return event;
}

void Timeline::waitOnStream(const char* call, const TrackedEvent& event) const noexcept {
  attachment_.attempt(call, [&] { wait(event, attachment_.call(call)); });
}

void Timeline::hostWaited(const char* call, const TrackedEvent& event) noexcept {
  auto& self = static_cast<Timeline&>(*event.stream);
  const Attachment& attachment = self.attachment_;
  // If the checker fails, the policies must still learn of the wait, or they would repeat it.
  if (!attachment.attempt(call, [&] { waitedOnHost(event, attachment.call(call)); }))
    self.noteWaited(event.tick);
}

void Timeline::noteWaited(Tick tick) noexcept {
  TrackedStream::noteWaited(tick);
  pending_.retire(tick);
}

void Timeline::end() noexcept {
  const char* call = "ggml_backend_free";
  if (Sanitizer* sanitizer = attachment_.sanitizer())
    attachment_.attempt(call, [&] { sanitizer->free(itself_, attachment_.call(call)); });
}

void waitForUsersOf(Attachment& attachment, Buffer* buffer) {
  const Range addresses = hostAddressesOf(buffer);
  const bool pinned = isPinned(buffer);
  const auto usesIt = [&](const PendingMemory& pending) {
    return pending.uses(buffer, addresses, pinned);
  };
  while (const auto user = timelineWhosePending(attachment, usesIt)) user->synchronize();
}

void waitAsFreeWould(Attachment& attachment, Buffer* buffer) {
  Dev* owner = fieldsOf(fieldsOf(buffer).type).device;
  if (!rulesOf(owner, attachment.options()).bufferFreeWaits) return;
  std::vector<std::shared_ptr<Timeline>> awaited;
  attachment.tracker().findStream([&](TrackedStream& stream) {
    Dev* device = static_cast<Timeline&>(stream).device();
    // Every device of the runtime can use pinned memory.
    const bool isAwaited =
        device == owner || (isPinned(buffer) && device && device->registry == owner->registry);
    if (isAwaited && stream.isPending(stream.submitted()))
      awaited.push_back(std::static_pointer_cast<Timeline>(stream.shared_from_this()));
    return false;
  });
  for (const auto& timeline : awaited) timeline->synchronize();
}

bool awaitsDownload(Attachment& attachment, Range addresses) {
  return downloaderTo(attachment, addresses) != nullptr;
}

void waitForDownloadsTo(Attachment& attachment, Range addresses) {
  while (const auto downloader = downloaderTo(attachment, addresses)) downloader->synchronize();
}

}  // namespace hostfence::ggml
