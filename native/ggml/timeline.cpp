#include "ggml/timeline.h"

#include <algorithm>
#include <utility>

#include "ggml/process.h"

namespace hostfence::ggml {

Timeline::Timeline(std::string name) : name_(std::move(name)) {
  if (Sanitizer* sanitizer = Process::get().sanitizer()) stream_ = sanitizer->addStream(name_);
}

Timeline::~Timeline() {
  if (Sanitizer* sanitizer = Process::get().sanitizer()) sanitizer->closeStream(stream_);
}

void Timeline::submit(const char* call, const AccessList& list) {
  Process& process = Process::get();
  ++submitted_;
  process.countSubmit();
  if (process.sanitizer())
    process.sanitizer()->access(stream_, list.accesses(), process.call(call));
}

void Timeline::noteDownload(Range addresses) {
  const std::lock_guard lock(mutex_);
  downloads_.push_back({submitted_, addresses});
}

Timeline::Point Timeline::record() {
  const Sanitizer* sanitizer = Process::get().sanitizer();
  return {shared_from_this(), submitted_, sanitizer ? sanitizer->record(stream_) : Clock()};
}

void Timeline::waitOnStream(const char* call, const Point& point) const {
  const Process& process = Process::get();
  if (process.sanitizer()) process.sanitizer()->wait(stream_, point.clock, process.call(call));
}

void Timeline::waitedOnHost(const char* call, const Point& point) {
  Process& process = Process::get();
  if (process.sanitizer()) process.sanitizer()->wait(kHost, point.clock, process.call(call));

  Timeline& timeline = *point.timeline;
  const std::lock_guard lock(timeline.mutex_);
  if (!timeline.isPending(point.tick)) return;
  process.countWait();
  timeline.waited_ = point.tick;
  std::erase_if(timeline.downloads_, [&](Download done) { return done.tick <= point.tick; });
}

bool Timeline::hasPendingDownload(Range addresses) const {
  const std::lock_guard lock(mutex_);
  return std::any_of(downloads_.begin(), downloads_.end(),
                     [&](Download download) { return download.addresses.overlaps(addresses); });
}

}  // namespace hostfence::ggml
