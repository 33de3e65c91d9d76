#include "core/check/checker.h"

#include <algorithm>
#include <stdexcept>
#include <utility>

namespace hostfence {

BufferId Checker::addBuffer(std::string name, uint64_t size) {
  const BufferId id{++lastBuffer_};
  buffers_[id] = {Label::shared(std::move(name)), size, std::nullopt};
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
    dropStream(stream);
  } else {
    streams_.at(stream).closed = true;
  }
}

template <typename Take>
void Checker::findRaces(StreamId on, Accesses accesses, const CallRef& call, const Take& take) {
  // The history no longer has work that the host has waited for, so the host needs no clock here.
  const Clock none;
  const Clock& ordered = on == kHost ? none : streamAt(on).after;

  const auto isClear = [&](const AccessBatch::Group& group) {
    const Buffer& buffer = bufferAt(group.buffer);
    return !buffer.freedBy && group.outline.span.end <= buffer.size &&
           !history_.mayConflict(group, on, ordered);
  };
  if (accesses.batch() && std::ranges::all_of((*accesses.batch())->groups(), isClear)) return;

  for (const Access& access : accesses) {
    const Buffer& buffer = bufferAt(access.buffer);
    const Range span = access.footprint.span();
    if (access.footprint.empty() && access.mode != Mode::Free) continue;
    if (span.end > buffer.size) {
      throw std::invalid_argument("bytes " + std::to_string(span.begin) + " to " +
                                  std::to_string(span.end) + " are outside buffer '" +
                                  buffer.name.text() + "' of " + std::to_string(buffer.size) +
                                  " bytes");
    }

    const auto findingOf = [&](Side earlier, Range overlap) {
      Finding finding;
      finding.kind = kindOf(earlier.mode, access.mode);
      finding.bufferId = access.buffer;
      finding.buffer = buffer.name.text();
      finding.overlap = overlap;
      finding.approximate = access.footprint.approximate();
      finding.earlier = std::move(earlier);
      finding.later = sideOf(on, access, call, line_);
      return finding;
    };

    if (buffer.freedBy) {
      onConflict_();
      take(findingOf(*buffer.freedBy, span));
    }
    for (const auto& [stream, overlap] : history_.conflicts(access, on, ordered, onConflict_)) {
      const auto& [earlier, bytes] = overlap;
      Finding finding =
          findingOf(sideOf(stream, earlier->access, earlier->call, earlier->line), bytes);
      finding.approximate = finding.approximate || earlier->access.footprint.approximate();
      finding.earlierStream = stream;
      finding.submit = earlier->tick;
      finding.waitedFor = orderedThrough(on, stream);
      take(std::move(finding));
    }
  }
}

std::vector<Finding> Checker::check(StreamId on, Accesses accesses, const CallRef& call) {
  std::vector<Finding> findings;
  findRaces(on, accesses, call, [&](Finding finding) { findings.push_back(std::move(finding)); });
  return findings;
}

void Checker::check(StreamId on, Accesses accesses, const CallRef& call,
                    const std::function<void(Finding)>& take) {
  findRaces(on, accesses, call, take);
}

Tick Checker::commit(StreamId on, Accesses accesses, const CallRef& call) {
  const Tick tick = on == kHost ? 0 : ++streams_.at(on).submitted;
  if (const BatchRef* batch = accesses.batch()) {
    const auto isLive = [&](BufferId buffer) { return !buffers_.at(buffer).freedBy; };
    if (on != kHost) history_.add(on, tick, *batch, call, line_, isLive);
    return tick;
  }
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
  return tick;
}

Clock Checker::record(StreamId stream) const {
  Clock event;
  record(stream, event);
  return event;
}

void Checker::record(StreamId stream, Clock& event) const {
  const Stream& recorder = streamAt(stream);
  event.assign(recorder.after, stream, recorder.submitted);
}

void Checker::wait(StreamId on, const Clock& event) {
  if (on != kHost) {
    streamAt(on).after.join(event, [&](Clock::Entry entry) { return isRetired(entry); });
    return;
  }
  event.allOver([&](Clock::Entry entry) {
    retire(entry);
    return true;
  });
}

void Checker::retire(Clock::Entry entry) {
  Stream* stream = streams_.find(entry.stream);
  if (!stream || entry.tick <= stream->retired) return;
  stream->retired = entry.tick;
  history_.retire(entry.stream, entry.tick);
  if (stream->closed && stream->retired == stream->submitted) dropStream(entry.stream);
}

bool Checker::isPending(const Clock& event) const {
  return !event.allOver([&](Clock::Entry entry) { return isRetired(entry); });
}

const Checker::Buffer& Checker::bufferAt(BufferId id) const {
  const Buffer* buffer = buffers_.find(id);
  if (!buffer) throw std::invalid_argument("unknown buffer");
  return *buffer;
}

const Checker::Stream& Checker::streamAt(StreamId id) const {
  const Stream* stream = streams_.find(id);
  if (!stream || stream->closed) throw std::invalid_argument("unknown or closed stream");
  return *stream;
}

void Checker::dropStream(StreamId id) {
  history_.dropStream(id);
  streams_.erase(id);
}

bool Checker::isRetired(Clock::Entry entry) const {
  const Stream* stream = streams_.find(entry.stream);
  return !stream || entry.tick <= stream->retired;
}

Tick Checker::orderedThrough(StreamId on, StreamId other) const {
  const Stream& earlier = streams_.at(other);
  if (on == kHost) return earlier.retired;
  return std::max(earlier.retired, streams_.at(on).after.at(other));
}

Side Checker::sideOf(StreamId on, const Access& access, const CallRef& call, uint64_t line) const {
  return {.on = on == kHost ? "host" : streams_.at(on).name,
          .onHost = on == kHost,
          .mode = access.mode,
          .label = access.label.text(),
          .op = access.op.text(),
          .tensor = access.tensor ? *access.tensor : "",
          .range = access.footprint.span(),
          .call = call,
          .line = line};
}

}  // namespace hostfence
