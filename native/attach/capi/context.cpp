#include "attach/capi/context.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/text.h"
#include "core/report/report.h"

namespace hostfence::capi {
namespace {

hostfence_side sideOf(const Side& side) {
  return {side.on.c_str(), nameOf(side.mode), side.label.c_str()};
}

}  // namespace

Context::Context() : reporter_(Reporter::ofProcess()) {}

Context::Context(Options options, hostfence_on_finding callback, void* user)
    : callback_(callback),
      user_(user),
      owned_(makeReporter(std::move(options))),
      reporter_(*owned_) {}

std::unique_ptr<Reporter> Context::makeReporter(Options options) {
  if (!callback_) return std::make_unique<Reporter>(std::move(options), Reporter::Settings{});
  // A C caller goes ahead with its access whatever the status, so it must count as made.
  options.keepGoing = true;
  const auto keep = [this](const Finding& finding, size_t /*position*/) {
    const std::lock_guard lock(findingsMutex_);
    findings_.push_back(finding);
    hasFindings_ = true;
  };
  return std::make_unique<Reporter>(std::move(options),
                                    Reporter::Settings{Reporter::Role::Taken, keep});
}

void Context::declareBuffer(const void* base, uint64_t size, hostfence_memory memory,
                            std::string name, std::shared_ptr<Mapping> mapping) {
  const bool isHandle = memory == HOSTFENCE_MEMORY_HANDLE;
  const uint64_t extent = isHandle ? 1 : std::max<uint64_t>(size, 1);
  require(base != nullptr, "the buffer's address is NULL");
  require(size <= uint64_t{1} << 63 && extent <= UINTPTR_MAX - addressOf(base),
          "the buffer runs past the end of memory");
  const auto buffer = std::make_shared<TrackedBuffer>();
  buffer->name = std::move(name);
  buffer->size = size;
  buffer->base = isHandle ? 0 : addressOf(base);
  buffer->handle = isHandle ? base : nullptr;
  buffer->mapping = std::move(mapping);

  AddressBook& buffers = tracker_.buffers();
  buffers.makeRoomFor(*buffer);
  buffers.check(*buffer);
  buffers.add(buffer);
  if (memory == HOSTFENCE_MEMORY_HOST) buffers.guard(*buffer, GuardKind::Compare);
}

AddressBook::Place Context::placeOf(const void* address) {
  const AddressBook::Place place = tracker_.buffers().find(address);
  if (place.buffer) return place;
  throw std::invalid_argument(hex(addressOf(address)) + " is in no declared buffer");
}

TrackedBuffer& Context::bufferStartingAt(const void* base) {
  const auto [buffer, offset] = placeOf(base);
  if (offset == 0) return *buffer;
  throw std::invalid_argument("the address is " + std::to_string(offset) + " bytes into '" +
                              buffer->name + "', and must be its start");
}

bool Context::hasLiveBuffer(const void* address) {
  const TrackedBuffer* buffer = tracker_.buffers().find(address).buffer;
  return buffer && !buffer->isFreed;
}

void Context::guardBuffer(const void* base, GuardKind guard, const CallRef& call) {
  TrackedBuffer& buffer = bufferStartingAt(base);
  require(!buffer.isFreed, "the buffer is freed");
  require(buffer.guard.has_value(), "only host memory can be guarded");
  require(guard != GuardKind::Trap || buffer.mapping,
          "a trap needs memory from hostfence_host_alloc; other memory has the compare guard");
  sanitizer().lookEverywhere(call);  // The old guard must report before it goes.
  tracker_.buffers().guard(buffer, guard);
}

void Context::free(const void* base, const CallRef& call) {
  TrackedBuffer& buffer = bufferStartingAt(base);
  sanitizer().free(buffer.id, call);
  tracker_.buffers().keepAsFreed(buffer);
}

void Context::declareStream(const void* stream, const std::string& name) {
  require(stream != HOSTFENCE_HOST, "the host is no stream");
  require(!tracker_.streamAt(stream), "the stream is declared already, and has not been closed");
  tracker_.addStream(stream, std::make_shared<TrackedStream>(
                                 reporter_, name.empty() ? hex(addressOf(stream)) : name));
}

void Context::closeStream(const void* stream) {
  std::erase_if(closedStreams_,
                [&](const TrackedEvent& end) { return !sanitizer().isPending(end.recording); });
  closedStreams_.push_back(record(stream));
  streamAt(stream).close();
  tracker_.forgetStream(stream);
}

void Context::access(const void* on, std::span<const hostfence_range> ranges, std::string_view op,
                     const CallRef& call) {
  TrackedStream* const stream = on == HOSTFENCE_HOST ? nullptr : &streamAt(on);
  accesses_.clear();
  std::string firstRefusal;
  for (const hostfence_range& range : ranges) {
    try {
      // An empty tensor may have any address.
      if (range.size != 0) addAccess(range, op);
    } catch (const std::invalid_argument& refusal) {
      // One operand that is unknown must not hide a race on another.
      if (firstRefusal.empty()) firstRefusal = refusal.what();
    }
  }
  const std::span accesses = accesses_.all();
  if (accesses.empty() && !firstRefusal.empty()) throw std::invalid_argument(firstRefusal);
  if (stream) {
    stream->submit(accesses, call);
  } else {
    sanitizer().access(kHost, accesses, call);
  }
  if (!firstRefusal.empty())
    throw std::invalid_argument(firstRefusal + "; only its other ranges were checked");
}

void Context::addAccess(const hostfence_range& range, std::string_view op) {
  require(range.flags <= (HOSTFENCE_WRITE | HOSTFENCE_APPROXIMATE), "a range has an unknown flag");
  require(range.rank <= Footprint::kMaxStrides, "a range has at most 4 strides");
  const auto [buffer, start] = placeOf(range.address);
  require(range.offset <= UINT64_MAX - start, "a range ends past 2^63 bytes");
  std::array<Stride, Footprint::kMaxStrides> strides{};
  for (size_t i = 0; i < range.rank; ++i) strides[i] = {range.stride[i], range.count[i]};
  const Footprint footprint(start + range.offset, range.size, std::span(strides).first(range.rank));
  if (!footprint.empty() && footprint.span().end > buffer->size) {
    throw std::invalid_argument("bytes " + std::to_string(footprint.span().begin) + " to " +
                                std::to_string(footprint.span().end) + " are outside buffer '" +
                                buffer->name + "' of " + std::to_string(buffer->size) + " bytes");
  }
  accesses_.add().set(buffer->id, (range.flags & HOSTFENCE_WRITE) != 0 ? Mode::Write : Mode::Read,
                      (range.flags & HOSTFENCE_APPROXIMATE) != 0 ? footprint.blurred() : footprint,
                      range.label ? range.label : "", op);
}

void Context::record(const void* event, const void* stream) {
  TrackedEvent* earlier = tracker_.borrowEvent(event);
  if (earlier) return streamAt(stream).record(*earlier);
  tracker_.setEvent(event, record(stream));
}

void Context::wait(const void* on, const void* event, const CallRef& call) {
  TrackedStream* const stream = on == HOSTFENCE_HOST ? nullptr : &streamAt(on);
  const TrackedEvent* recorded = tracker_.borrowEvent(event);
  if (!recorded) return sanitizer().enter(call);
  if (stream) return stream->wait(*recorded, call);
  TrackedStream::waitedOnHost(*recorded, call);
}

void Context::syncAll(const CallRef& call) {
  sanitizer().enter(call);
  for (const TrackedEvent& end : std::exchange(closedStreams_, {}))
    TrackedStream::waitedOnHost(end, call);
  tracker_.findStream([&](TrackedStream& stream) {
    TrackedStream::waitedOnHost(stream.record(), call);
    return false;
  });
}

TrackedStream& Context::streamAt(const void* stream) const {
  if (TrackedStream* found = tracker_.borrowStream(stream)) return *found;
  require(stream != HOSTFENCE_HOST, "the host is no stream");
  throw std::invalid_argument("stream " + hex(addressOf(stream)) +
                              " is not declared, or is closed");
}

hostfence_status Context::deliverFindings(std::unique_lock<RecursiveMutex> lock) {
  std::vector<Finding> findings;
  {
    const std::lock_guard findingsLock(findingsMutex_);
    hasFindings_ = false;
    findings.swap(findings_);
  }
  lock.unlock();
  for (const Finding& finding : findings) {
    const std::string text = toText(finding);
    const std::string json = toJson(finding).str();
    const hostfence_finding given{
        nameOf(finding.kind),   finding.buffer.c_str(), finding.overlap.begin,
        finding.overlap.size(), finding.count,          sideOf(finding.earlier),
        sideOf(finding.later),  text.c_str(),           json.c_str()};
    callback_(user_, &given);
  }
  return findings.empty() ? HOSTFENCE_OK : HOSTFENCE_FOUND;
}

}  // namespace hostfence::capi
