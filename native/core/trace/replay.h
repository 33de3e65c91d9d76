#pragma once

#include <map>
#include <span>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "core/check/checker.h"
#include "core/report/finding_log.h"

namespace hostfence {

// Checks recorded traces, one after another, into one report. It has no guards: what those saw is
// in the trace. Throws std::invalid_argument past a limit, unless `isFull` says so.
class Replay {
 public:
  // An access looks at each stream that has pending work in its buffer.
  static constexpr size_t kMostBusyStreams = 4096;
  static constexpr size_t kMostClockBytes = size_t{256} << 20;
  // A report takes dozens of times its text to render.
  static constexpr size_t kMostFindingBytes = size_t{8} << 20;
  // The allowances count steps of `Effort`, and keep a trace's time in proportion to its length.
  static constexpr uint64_t kStepsATrace = uint64_t{1} << 26;
  static constexpr uint64_t kStepsARange = 4096;

  // A trace's notes on an access, besides its ranges.
  struct Notes {
    CallRef call;
    CallRef previousCall;
    bool refused = false;
    bool raw = false;
    std::map<BufferId, GuardKind> guards;
  };

  explicit Replay(std::vector<Suppression> suppressions) : log_(std::move(suppressions)) {}

  // Forgets all but the findings and the counts.
  void startTrace(std::string file);
  Checker& checker() { return checker_; }

  void access(StreamId on, std::span<const Access> accesses, const Notes& notes);
  void record(const std::string& event, StreamId on);
  void wait(StreamId on, const std::string& event);
  void sync(StreamId stream) { wait(kHost, checker_.record(stream)); }
  void syncAll();

  void setMostFindings(size_t most) { mostFindings_ = most; }
  // Whether there are findings, and it has stopped at a limit on their number, size or cost.
  bool isFull() const { return isFull_; }
  Report report() const { return {log_.findings(), stats_, log_.suppressions(), {}}; }

 private:
  void wait(StreamId on, const Clock& event);
  void add(Finding finding, const Notes& notes);

  FindingLog log_;
  size_t mostFindings_ = SIZE_MAX;
  size_t findingBytes_ = 0;
  bool isFull_ = false;
  Stats stats_;
  std::string file_;
  Checker checker_;
  std::unordered_set<StreamId> busy_;  // Has all those with pending work.
  std::unordered_map<std::string, Clock> events_;
  size_t sweepAt_ = 0;
};

}  // namespace hostfence
