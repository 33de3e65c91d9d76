#include "ggml/timeline.h"

#include <utility>

#include "ggml/process.h"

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
  sanitizer->closeStream(stream_);
  sanitizer->forgetBuffer(itself_);
}

void Timeline::submit(const char* call, AccessList& list) {
  Process& process = Process::get();
  ++submitted_;
  bool isNews = false;
  for (const auto& buffer : list.buffers()) {
    if (buffer->guard && summary_.noteGuard(buffer->name, *buffer->guard)) isNews = true;
  }
  process.reporter().countSubmit(isNews);
  if (!process.sanitizer()) return;
  list.add(itself_, Mode::Read, {0, 1}, "the backend");
  process.sanitizer()->access(stream_, list.accesses(), process.call(call));
}

void Timeline::submitGraph(const Graph& graph, bool usesHostMemory) {
  const bool isNews = summary_.countGraph(usesHostMemory, isPending(lastGraph_));
  submit("ggml_backend_graph_compute_async", graphAccesses_.clear().graph(graph));
  lastGraph_ = submitted();
  if (isNews) Process::get().reporter().save();
}

void Timeline::end() {
  const Process& process = Process::get();
  if (process.sanitizer()) process.sanitizer()->free(itself_, process.call("ggml_backend_free"));
}

void Timeline::noteUse(Buffer* buffer) {
  if (!Process::get().addsWaits()) return;
  hookBuffer(buffer);  // A clear of it must wait for this work.
  pending_.noteBuffer(submitted_, buffer);
}

void Timeline::noteTransfer(const void* address, uint64_t size, Mode mode) {
  const auto start = reinterpret_cast<uintptr_t>(address);
  if (Process::get().addsWaits()) pending_.noteTransfer(submitted_, {start, start + size}, mode);
}

Timeline::Point Timeline::record() {
  Sanitizer* sanitizer = Process::get().sanitizer();
  return {shared_from_this(), submitted_, sanitizer ? sanitizer->record(stream_) : Recording()};
}

void Timeline::waitOnStream(const char* call, const Point& point) const {
  const Process& process = Process::get();
  if (process.sanitizer()) process.sanitizer()->wait(stream_, point.recording, process.call(call));
}

void Timeline::waitedOnHost(const char* call, const Point& point) {
  Process& process = Process::get();
  if (process.sanitizer()) process.sanitizer()->wait(kHost, point.recording, process.call(call));

  Timeline& timeline = *point.timeline;
  const std::lock_guard lock(timeline.mutex_);
  if (!timeline.isPending(point.tick)) return;
  process.reporter().countWait();
  timeline.waited_ = point.tick;
  timeline.pending_.retire(point.tick);
}

}  // namespace hostfence::ggml
