#pragma once

#include <chrono>

#include "attach/runtime/api/answers.h"
#include "attach/runtime/model/launches.h"
#include "attach/runtime/model/upload_ring.h"

// Streams, events and host functions.
namespace hostfence::runtime::api {

inline constexpr unsigned kNonBlocking = 1;
inline constexpr unsigned kNoTiming = 2;

inline void createStreamWithPriority(ApiCall& call, Handle* output, unsigned flags, int priority) {
  if (call.isVirtual()) call.require(flags <= kNonBlocking);
  const Handle handle = created(call, output);
  call.model().locked([&](Model& model) {
    model.streams.add(
        {handle, currentDevice, (flags & kNonBlocking) == 0, std::clamp(priority, -1, 0)});
  });
}

inline void createStreamWithFlags(ApiCall& call, Handle* output, unsigned flags) {
  createStreamWithPriority(call, output, flags, 0);
}

inline void createStream(ApiCall& call, Handle* output) { createStreamWithFlags(call, output, 0); }

inline std::shared_ptr<RuntimeStream> streamAt(ApiCall& call, Handle stream) {
  return call.model().locked([&](Model& model) { return model.streams.at(call, stream); });
}

// Destroying is no wait: the stream's work stays pending.
inline void destroyStream(ApiCall& call, Handle handle) {
  call.require(addressOf(handle) > 2, Code::InvalidResourceHandle);
  const auto stream = streamAt(call, handle);
  if (stream->ring) stream->ring->clear(call);
  call.model().locked([&](Model& model) {
    if (const auto capture = stream->captured.capture) capture->leave(*stream);
    model.streams.destroy(*stream);
  });
}

inline void streamFlags(ApiCall& call, Handle handle, unsigned* flags) {
  const RuntimeStream::Facts facts = streamAt(call, handle)->facts;
  give(call, flags, facts.isBlocking || !facts.handle ? 0 : kNonBlocking);
}

inline void streamPriority(ApiCall& call, Handle stream, int* priority) {
  give(call, priority, streamAt(call, stream)->facts.priority);
}

inline void streamDevice(ApiCall& call, Handle stream, int* device) {
  give(call, device, streamAt(call, stream)->facts.device);
}

inline FencedEvent tailForHost(ApiCall& call, Handle handle) {
  return call.model().locked([&](Model& model) {
    const auto stream = model.streams.at(call, handle);
    if (const auto& capture = stream->captured.capture)
      capture->fail(call, Code::StreamCaptureUnsupported);
    model.streams.followDefault(call, *stream, false);
    return stream->tail();
  });
}

inline void synchronizeStream(ApiCall& call, Handle stream) {
  waitOnHost(call, std::array{tailForHost(call, stream)});
}

inline void queryStream(ApiCall& call, Handle stream) {
  queryOnHost(call, tailForHost(call, stream));
}

inline void createEventWithFlags(ApiCall& call, Handle* output, unsigned flags) {
  const Handle handle = created(call, output);
  call.model().locked(
      [&](Model& model) { model.events[handle] = {(flags & kNoTiming) == 0, currentDevice}; });
}

inline void createEvent(ApiCall& call, Handle* output) { createEventWithFlags(call, output, 0); }

// A real runtime has events from calls that are not followed, such as those of another process.
inline RuntimeEvent& eventAt(ApiCall& call, Handle event) {
  ByHandle<RuntimeEvent>& events = call.model().events;
  return call.isVirtual() ? events.require(call, event, Code::InvalidResourceHandle)
                          : events[event];
}

inline void destroyEvent(ApiCall& call, Handle event) {
  call.model().locked([&](Model& model) {
    eventAt(call, event);
    model.events.erase(event);
  });
}

inline void recordWithFlags(ApiCall& call, Handle handle, Handle onStream, unsigned flags) {
  call.model().locked([&](Model& model) {
    RuntimeEvent& event = eventAt(call, handle);
    const auto stream = model.streams.at(call, onStream);
    if (call.isVirtual())
      call.require(event.device == stream->facts.device, Code::InvalidResourceHandle);
    if (flags != 0 && stream->captured.capture) call.unsupported("external events in a graph");
    if (!stream->captured.capture) model.streams.followDefault(call, *stream);
    event.captured = stream->captured;
    event.recorded = stream->captured.capture ? std::nullopt : std::optional(stream->tail());
    event.recordedAt = std::chrono::steady_clock::now();
  });
}

inline void record(ApiCall& call, Handle event, Handle stream) {
  recordWithFlags(call, event, stream, 0);
}

// A wait binds to the latest recording, and orders nothing if there has been none.
inline void waitOnStream(ApiCall& call, Handle onStream, Handle handle, unsigned flags) {
  call.model().locked([&](Model& model) {
    const auto stream = model.streams.at(call, onStream);
    const RuntimeEvent& event = eventAt(call, handle);
    const auto& [capture, nodes] = event.captured;
    if (capture && !capture->streams.empty()) return capture->follow(call, stream, event.captured);
    if (flags != 0 && stream->captured.capture) call.unsupported("external events in a graph");
    if (!event.recorded) return;
    if (const auto& own = stream->captured.capture) {
      const TrackedEvent& outside = event.recorded->tracked;
      if (!outside.stream->isSettled(outside)) own->fail(call, Code::StreamCaptureIsolation);
      return;
    }
    model.streams.followDefault(call, *stream);
    stream->follow(*event.recorded, call.site());
  });
}

inline RuntimeEvent eventForHost(ApiCall& call, Handle handle) {
  return call.model().locked([&](Model&) {
    const RuntimeEvent& event = eventAt(call, handle);
    const auto& capture = event.captured.capture;
    if (capture && !capture->streams.empty()) capture->fail(call, Code::CapturedEvent);
    return event;
  });
}

inline void synchronizeEvent(ApiCall& call, Handle event) {
  if (const auto recorded = eventForHost(call, event).recorded)
    waitOnHost(call, std::array{*recorded});
}

inline void queryEvent(ApiCall& call, Handle event) {
  if (const auto recorded = eventForHost(call, event).recorded) queryOnHost(call, *recorded);
}

// A success shows that both events have been reached. The virtual runtime gives the time between
// the two calls that recorded them, which says nothing of a GPU.
inline void elapsedTime(ApiCall& call, float* milliseconds, Handle start, Handle end) {
  const RuntimeEvent first = eventForHost(call, start);
  const RuntimeEvent last = eventForHost(call, end);
  for (const RuntimeEvent* event : {&first, &last}) {
    if (!event->recorded || !event->hasTiming) call.refuse(Code::InvalidResourceHandle);
    queryOnHost(call, *event->recorded);
  }
  if (!call.isVirtual()) return;
  give(call, milliseconds,
       std::chrono::duration<float, std::milli>(last.recordedAt - first.recordedAt).count());
}

// Submits a host function. A real runtime is to be given the result in place of the program's data.
inline void* submitHostFunction(ApiCall& call, Handle stream, std::function<void()> body) {
  return call.model().locked([&](Model& model) {
    const auto own = model.streams.at(call, stream);
    Work work = workOf(call, std::move(body));
    HostFunction* function = work.hostFunction.get();
    model.submit(call, *own, std::move(work));
    return function;
  });
}

using HostCallback = void (*)(void* data);

inline void runHostFunction(void* function) { static_cast<HostFunction*>(function)->run(); }

inline void launchHostFunction(ApiCall& call, Handle stream, HostCallback& callback, void*& data) {
  call.require(callback != nullptr);
  data = submitHostFunction(call, stream, [own = callback, given = data] { own(given); });
  callback = runHostFunction;
}

using StreamCallback = void (*)(Handle stream, Code status, void* data);

inline void addCallback(ApiCall& call, Handle stream, StreamCallback& callback, void*& data,
                        unsigned flags) {
  static constinit thread_local Code statusNow = Code::Success;
  call.require(callback && flags == 0);
  data = submitHostFunction(call, stream,
                            [=, own = callback, given = data] { own(stream, statusNow, given); });
  callback = [](Handle, Code status, void* function) {
    statusNow = status;
    runHostFunction(function);
  };
}

}  // namespace hostfence::runtime::api
