// A workload from bench/workloads.ts. Its first line is the number of buffers and their sizes, and
// each further one is `record STREAM EVENT`, `wait STREAM EVENT`, or `access STREAM RANGES` with
// `IS_WRITE BUFFER OFFSET SIZE` for each range.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <fstream>
#include <string>
#include <vector>

namespace bench {

inline constexpr size_t kStreams = 3;  // The host is 0.

struct Range {
  bool isWrite = false;
  size_t buffer = 0;
  size_t offset = 0;
  size_t size = 0;
};

struct Event {
  enum class Op : uint8_t { Access, Record, Wait };

  Op op = Op::Access;
  size_t on = 0;
  size_t event = 0;
  std::vector<Range> ranges;
};

struct Workload {
  Workload(const char* path, const char* repeats) : periods(std::stoul(repeats)) {
    std::ifstream file(path);
    size_t count = 0;
    file >> count;
    bufferSizes.resize(count);
    for (size_t& size : bufferSizes) file >> size;
    Event event;
    for (std::string op; file >> op >> event.on >> count; period.push_back(event)) {
      const bool isAccess = op == "access";
      event.op = isAccess ? Event::Op::Access : op == "wait" ? Event::Op::Wait : Event::Op::Record;
      event.event = isAccess ? 0 : count;
      events = std::max(events, event.event + 1);
      event.ranges.resize(isAccess ? count : 0);
      for (Range& range : event.ranges) {
        file >> range.isWrite >> range.buffer >> range.offset >> range.size;
      }
    }
  }

  // Times `play(event, position)` over every period, and prints the result.
  template <typename Play>
  void measure(const bool& foundRace, Play play) const {
    const auto start = std::chrono::steady_clock::now();
    for (size_t i = 0; i < periods; ++i) {
      size_t position = 0;
      for (const Event& event : period) play(event, position++);
    }
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    std::printf(R"({"secondsAnEvent": %g, "foundRace": %s, "peakBytes": %zu})",
                elapsed.count() / static_cast<double>(periods * period.size()),
                foundRace ? "true" : "false", peakBytes());
  }

  // Not getrusage's figure, which starts at that of the parent process.
  static size_t peakBytes() {
    std::ifstream status("/proc/self/status");
    for (std::string word; status >> word && word != "VmHWM:";) {
    }
    size_t kibibytes = 0;
    status >> kibibytes;
    return kibibytes * 1024;
  }

  std::vector<size_t> bufferSizes;
  std::vector<Event> period;
  size_t periods;
  size_t events = 0;
};

}  // namespace bench
