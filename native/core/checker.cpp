#include "core/checker.h"

#include <algorithm>
#include <stdexcept>
#include <utility>

namespace hostfence {
namespace {

Kind kindOf(Mode earlier, Mode later) {
  if (earlier == Mode::Free) return Kind::UseAfterFree;
  if (later == Mode::Free) return Kind::FreeInFlight;
  if (later == Mode::Read) return Kind::ReadAfterWrite;
  return earlier == Mode::Read ? Kind::WriteAfterRead : Kind::WriteAfterWrite;
}

}  // namespace

BufferId Checker::addBuffer(std::string name, uint64_t size) {
  const BufferId id{++lastBuffer_};
  buffers_[id] = {std::move(name), size, std::nullopt};
  return id;
}

void Checker::forgetBuffer(BufferId buffer) {
  history_.dropBuffer(buffer);
  buffers_.erase(buffer);
}

Access Checker::freeOf(BufferId buffer) const {
  const Buffer& freed = bufferAt(buffer);
  return {buffer, Mode::Free, Footprint(0, freed.size), freed.name, {}};
}

StreamId Checker::addStream(std::string name) {
  const StreamId id{++lastStream_};
  streams_[id].name = std::move(name);
  return id;
}

void Checker::closeStream(StreamId stream) {
  if (!hasPendingWork(stream)) {
    streams_.erase(stream);
  } else {
    streams_.at(stream).closed = true;
  }
}

std::vector<Finding> Checker::check(StreamId on, std::span<const Access> accesses,
                                    const CallRef& call) const {
  if (on != kHost) streamAt(on);
  const std::function<Tick(StreamId)> ordered = [&](StreamId other) {
    return orderedThrough(on, other);
  };

  std::vector<Finding> findings;
  for (const Access& access : accesses) {
    const Buffer& buffer = bufferAt(access.buffer);
    const Range span = access.footprint.span();
    if (access.footprint.empty() && access.mode != Mode::Free) continue;
    if (span.end > buffer.size) {
      throw std::invalid_argument("bytes " + std::to_string(span.begin) + " to " +
                                  std::to_string(span.end) + " are outside buffer '" + buffer.name +
                                  "' of " + std::to_string(buffer.size) + " bytes");
    }

    const auto add = [&](Side earlier, Range overlap) -> Finding& {
      Finding& finding = findings.emplace_back();
      finding.kind = kindOf(earlier.mode, access.mode);
      finding.bufferId = access.buffer;
      finding.buffer = buffer.name;
      finding.overlap = overlap;
      finding.earlier = std::move(earlier);
      finding.later = sideOf(on, access, call, line_);
      return finding;
    };

    if (buffer.freedBy) add(*buffer.freedBy, span).approximate = access.footprint.approximate();
    for (const auto& [earlier, overlap] : history_.conflicts(access, ordered)) {
      Finding& finding =
          add(sideOf(earlier->stream, earlier->access, earlier->call, earlier->line), overlap);
      finding.approximate =
          access.footprint.approximate() || earlier->access.footprint.approximate();
      finding.submit = earlier->tick;
      finding.waitedFor = ordered(earlier->stream);
    }
  }
  return findings;
}

void Checker::commit(StreamId on, std::span<const Access> accesses, const CallRef& call) {
  const Tick tick = on == kHost ? 0 : ++streams_.at(on).submitted;
  for (const Access& access : accesses) {
    Buffer& buffer = buffers_.at(access.buffer);
    if (buffer.freedBy) continue;
    if (access.mode == Mode::Free) {
      buffer.freedBy = sideOf(on, access, call, line_);
      history_.dropBuffer(access.buffer);
    } else if (on != kHost && !access.footprint.empty()) {
      history_.add(on, tick, access, call, line_);
    }
  }
}

Clock Checker::record(StreamId stream) const {
  const Stream& recorder = streamAt(stream);
  Clock event = recorder.after;
  event.advance(stream, recorder.submitted);
  return event;
}

std::vector<BufferId> Checker::wait(StreamId on, const Clock& event) {
  std::vector<BufferId> touched;
  if (on != kHost) {
    streamAt(on);
    Clock& after = streams_.at(on).after;
    after.join(event);
    after.dropIf([&](Clock::Entry entry) { return isRetired(entry); });
    return touched;
  }
  for (const Clock::Entry entry : event) {
    if (isRetired(entry)) continue;
    Stream& stream = streams_.at(entry.stream);
    stream.retired = entry.tick;
    history_.retire(entry.stream, entry.tick, touched);
    if (stream.closed && stream.retired == stream.submitted) streams_.erase(entry.stream);
  }
  return touched;
}

bool Checker::isPending(const Clock& event) const {
  return std::any_of(event.begin(), event.end(),
                     [&](Clock::Entry entry) { return !isRetired(entry); });
}

const Checker::Buffer& Checker::bufferAt(BufferId id) const {
  const auto found = buffers_.find(id);
  if (found == buffers_.end()) throw std::invalid_argument("unknown buffer");
  return found->second;
}

const Checker::Stream& Checker::streamAt(StreamId id) const {
  const auto found = streams_.find(id);
  if (found == streams_.end() || found->second.closed) {
    throw std::invalid_argument("unknown or closed stream");
  }
  return found->second;
}

bool Checker::isRetired(Clock::Entry entry) const {
  const auto found = streams_.find(entry.stream);
  return found == streams_.end() || entry.tick <= found->second.retired;
}

Tick Checker::orderedThrough(StreamId on, StreamId other) const {
  const Stream& earlier = streams_.at(other);
  if (on == other) return earlier.submitted;
  if (on == kHost) return earlier.retired;
  return std::max(earlier.retired, streams_.at(on).after.at(other));
}

Side Checker::sideOf(StreamId on, const Access& access, const CallRef& call, uint64_t line) const {
  return {.on = on == kHost ? "host" : streams_.at(on).name,
          .onHost = on == kHost,
          .mode = access.mode,
          .label = access.label,
          .op = access.op,
          .range = access.footprint.span(),
          .call = call,
          .line = line};
}

}  // namespace hostfence
