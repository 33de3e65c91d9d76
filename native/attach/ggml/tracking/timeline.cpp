#include "attach/ggml/tracking/timeline.h"

#include <utility>

#include "attach/ggml/tracking/process.h"
#include "attach/ggml/tracking/shield.h"

namespace hostfence::ggml {

Timeline::Timeline(std::string name, BackendSummary& summary)
    : name_(std::move(name)), summary_(summary) {
  Sanitizer* sanitizer = Process::get().sanitizer();
  if (!sanitizer) return;
  stream_ = sanitizer->addStream(name_);
  itself_ = sanitizer->addBuffer("backend " + name_, 1);
}

Timeline::~Timeline() {
  Sanitizer* sanitizer = Process::get().sanitizer();
  if (!sanitizer) return;
  attempt("ggml_backend_free", [&] {
    sanitizer->closeStream(stream_);
    sanitizer->forgetBuffer(itself_);
  });
}

void Timeline::submit(const char* call, AccessList& list) noexcept {
  ++submitted_;
  attempt(call, [&] {
    Process& process = Process::get();
    bool isNews = false;
    for (const auto& buffer : list.buffers()) {
      if (buffer->guard && summary_.noteGuard(buffer->name, *buffer->guard)) isNews = true;
    }
    process.reporter().countSubmit(isNews);
    if (!process.sanitizer()) return;
    list.add(itself_, Mode::Read, {0, 1}, "the backend");
    process.sanitizer()->access(stream_, list.accesses(), process.call(call));
    list.requireWhole();
  });
}

void Timeline::submitGraph(const Graph& graph, bool usesHostMemory) noexcept {
  const bool isNews = summary_.countGraph(usesHostMemory, isPending(lastGraph_));
  submit(kGgmlCompute, graphAccesses_.clear().graph(graph));
  lastGraph_ = submitted();
  if (isNews) Process::get().reporter().save();
}

void Timeline::end() noexcept {
  const Process& process = Process::get();
  const char* call = "ggml_backend_free";
  if (process.sanitizer())
    attempt(call, [&] { process.sanitizer()->free(itself_, process.call(call)); });
}

void Timeline::noteUse(Buffer* buffer) noexcept {
  if (!Process::get().addsWaits()) return;
  const bool isNoted = attempt("a submit", [&] {
    hookBuffer(buffer);  // A clear of it must wait for this work.
    pending_.noteBuffer(submitted_, buffer);
  });
  if (!isNoted) noteUseOfEverything();
}

void Timeline::noteTransfer(const void* address, uint64_t size, Mode mode) noexcept {
  if (!Process::get().addsWaits()) return;
  const auto start = reinterpret_cast<uintptr_t>(address);
  if (!attempt("a submit", [&] { pending_.noteTransfer(submitted_, {start, start + size}, mode); }))
    noteUseOfEverything();
}

Timeline::Point Timeline::record() noexcept {
  Point point{weak_from_this().lock(), submitted_, {}};
  if (Sanitizer* sanitizer = Process::get().sanitizer())
    attempt("ggml_backend_event_record", [&] { point.recording = sanitizer->record(stream_); });
  return point;
}

void Timeline::waitOnStream(const char* call, const Point& point) const noexcept {
  const Process& process = Process::get();
  if (Sanitizer* sanitizer = process.sanitizer())
    attempt(call, [&] { sanitizer->wait(stream_, point.recording, process.call(call)); });
}

void Timeline::waitedOnHost(const char* call, const Point& point) noexcept {
  Process& process = Process::get();
  if (Sanitizer* sanitizer = process.sanitizer())
    attempt(call, [&] { sanitizer->wait(kHost, point.recording, process.call(call)); });

  Timeline& timeline = *point.timeline;
  const std::lock_guard lock(timeline.mutex_);
  if (!timeline.isPending(point.tick)) return;
  process.reporter().countWait();
  timeline.waited_ = point.tick;
  timeline.pending_.retire(point.tick);
}

}  // namespace hostfence::ggml
