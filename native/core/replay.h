#pragma once

#include <span>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "core/checker.h"
#include "core/finding_log.h"

namespace hostfence {

// Checks recorded traces, one after another, into one report. It has no guards: what those saw is
// in the trace. Throws std::invalid_argument past a limit.
class Replay {
 public:
  // Each stream's clock can name all the others, so memory grows with the square of this.
  static constexpr size_t kMostBusyStreams = 4096;

  // What a trace says of an access besides its ranges.
  struct Notes {
    CallRef call;
    CallRef previousCall;
    bool refused = false;
    bool raw = false;
    std::vector<std::pair<BufferId, GuardKind>> guards;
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

  size_t findings() const { return log_.findings().size(); }
  Report report() const { return {log_.findings(), stats_, log_.suppressions(), {}}; }

 private:
  void wait(StreamId on, const Clock& event);

  FindingLog log_;
  Stats stats_;
  std::string file_;
  Checker checker_;
  std::unordered_set<StreamId> busy_;  // Has all those with pending work.
  std::unordered_map<std::string, Clock> events_;
  size_t sweepAt_ = 0;
};

}  // namespace hostfence
