#include "attach/capi/context.h"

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

Context::Context() : reporter_(Reporter::ofProcess()), buffers_(sanitizer()) {}

Context::Context(Options options, hostfence_on_finding callback, void* user)
    : callback_(callback),
      user_(user),
      owned_(makeReporter(std::move(options))),
      reporter_(*owned_),
      buffers_(sanitizer()) {}

std::unique_ptr<Reporter> Context::makeReporter(Options options) {
  if (!callback_) return std::make_unique<Reporter>(std::move(options), Reporter::Settings{});
  // A C caller goes ahead with its access whatever the status, so it must count as made.
  options.keepGoing = true;
  const auto keep = [this](const Finding& finding, size_t /*position*/) {
    const std::lock_guard lock(findingsMutex_);
    findings_.push_back(finding);
  };
  return std::make_unique<Reporter>(std::move(options),
                                    Reporter::Settings{Reporter::Role::Taken, keep});
}

void Context::declareBuffer(const void* base, uint64_t size, hostfence_memory memory,
                            std::string name, std::shared_ptr<Mapping> mapping) {
  const AddressBook::Buffer& buffer = buffers_.add(
      {{}, std::move(name), reinterpret_cast<uintptr_t>(base), size, memory, std::move(mapping)});
  if (memory == HOSTFENCE_MEMORY_HOST) setGuard(buffer, GuardKind::Compare);
}

bool Context::hasLiveBuffer(const void* address) const {
  const AddressBook::Buffer* buffer = buffers_.find(address).buffer;
  return buffer && !buffer->isFreed;
}

void Context::guardBuffer(const void* base, GuardKind guard, const CallRef& call) {
  const AddressBook::Buffer& buffer = buffers_.startingAt(base);
  require(!buffer.isFreed, "the buffer is freed");
  require(buffer.memory == HOSTFENCE_MEMORY_HOST, "only host memory can be guarded");
  require(guard != GuardKind::Trap || buffer.mapping,
          "a trap needs memory from hostfence_host_alloc; other memory has the compare guard");
  sanitizer().lookEverywhere(call);  // What the old guard has seen would go with it.
  setGuard(buffer, guard);
}

void Context::setGuard(const AddressBook::Buffer& buffer, GuardKind guard) {
  if (guard == GuardKind::None) return sanitizer().guard(buffer.id, ByteSource());
  if (buffer.mapping) return sanitizer().guard(buffer.id, buffer.mapping, guard);
  const std::span bytes(reinterpret_cast<const std::byte*>(buffer.base), buffer.size);
  sanitizer().guard(buffer.id, [bytes] { return bytes; });
}

void Context::free(const void* base, const CallRef& call) {
  AddressBook::Buffer& buffer = buffers_.startingAt(base);
  sanitizer().free(buffer.id, call);
  buffers_.markFreed(buffer);
}

void Context::declareStream(const void* stream, const std::string& name) {
  require(stream != HOSTFENCE_HOST, "the host is no stream");
  require(!streams_.contains(stream), "the stream is declared already, and has not been closed");
  streams_[stream] =
      sanitizer().addStream(name.empty() ? hex(reinterpret_cast<uintptr_t>(stream)) : name);
}

void Context::closeStream(const void* stream) {
  std::erase_if(closedStreams_, [&](const Recording& end) { return !sanitizer().isPending(end); });
  closedStreams_.push_back(record(stream));
  sanitizer().closeStream(streamAt(stream));
  streams_.erase(stream);
}

void Context::access(const void* on, std::span<const hostfence_range> ranges, const std::string& op,
                     const CallRef& call) {
  const StreamId actor = actorAt(on);
  std::vector<Access> accesses;
  accesses.reserve(ranges.size());
  std::string firstRefusal;
  for (const hostfence_range& range : ranges) {
    try {
      // An empty tensor may have any address.
      if (range.size != 0) accesses.push_back(toAccess(range, op));
    } catch (const std::invalid_argument& refusal) {
      // One operand that is unknown must not hide a race on another.
      if (firstRefusal.empty()) firstRefusal = refusal.what();
    }
  }
  if (accesses.empty() && !firstRefusal.empty()) throw std::invalid_argument(firstRefusal);
  sanitizer().access(actor, accesses, call);
  if (actor != kHost) reporter_.countSubmit();
  if (!firstRefusal.empty())
    throw std::invalid_argument(firstRefusal + "; only its other ranges were checked");
}

Access Context::toAccess(const hostfence_range& range, const std::string& op) const {
  require(range.flags <= (HOSTFENCE_WRITE | HOSTFENCE_APPROXIMATE), "a range has an unknown flag");
  require(range.rank <= Footprint::kMaxStrides, "a range has at most 4 strides");
  const auto [buffer, start] = buffers_.at(range.address);
  require(range.offset <= UINT64_MAX - start, "a range ends past 2^63 bytes");
  std::array<Stride, Footprint::kMaxStrides> strides{};
  for (size_t i = 0; i < range.rank; ++i) strides[i] = {range.stride[i], range.count[i]};
  const Footprint footprint(start + range.offset, range.size, std::span(strides).first(range.rank));
  if (!footprint.empty() && footprint.span().end > buffer->size) {
    throw std::invalid_argument("bytes " + std::to_string(footprint.span().begin) + " to " +
                                std::to_string(footprint.span().end) + " are outside buffer '" +
                                buffer->name + "' of " + std::to_string(buffer->size) + " bytes");
  }
  return {buffer->id, (range.flags & HOSTFENCE_WRITE) != 0 ? Mode::Write : Mode::Read,
          (range.flags & HOSTFENCE_APPROXIMATE) != 0 ? footprint.blurred() : footprint,
          textOf(range.label), op};
}

void Context::wait(const void* on, const void* event, const CallRef& call) {
  const StreamId actor = actorAt(on);
  const auto recorded = events_.find(event);
  if (recorded == events_.end()) return sanitizer().enter(call);
  if (sanitizer().wait(actor, recorded->second, call)) reporter_.countWait();
}

void Context::waitOnHost(const Recording& recording, const CallRef& call) {
  if (sanitizer().wait(kHost, recording, call)) reporter_.countWait();
}

void Context::syncAll(const CallRef& call) {
  sanitizer().enter(call);
  for (const Recording& end : std::exchange(closedStreams_, {})) waitOnHost(end, call);
  for (const auto& [stream, id] : streams_) waitOnHost(sanitizer().record(id), call);
}

StreamId Context::streamAt(const void* stream) const {
  const auto found = streams_.find(stream);
  if (found != streams_.end()) return found->second;
  require(stream != HOSTFENCE_HOST, "the host is no stream");
  throw std::invalid_argument("stream " + hex(reinterpret_cast<uintptr_t>(stream)) +
                              " is not declared, or is closed");
}

std::vector<Finding> Context::takeFindings() {
  const std::lock_guard lock(findingsMutex_);
  return std::exchange(findings_, {});
}

hostfence_status Context::deliver(const std::vector<Finding>& findings) const {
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
