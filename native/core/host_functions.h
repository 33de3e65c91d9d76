#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "core/check/checker.h"

namespace hostfence {

// A host function is the program's own code, which a runtime runs in a stream's order. Its raw
// accesses are that stream's. The checker takes them as the host's, and this corrects its answer.
//
// When one runs, the work before it has been retired. So it can conflict only with work that is not
// ordered against it, which is a race, and with work that was submitted to follow it, which is not.
// Not thread-safe.
class HostFunctions {
 public:
  struct Running {
    StreamId stream;
    Tick tick;
    std::string streamName;
    uint64_t waitsBefore = 0;
  };

  void expect() { ++unfinished_; }
  // Call after each wait of a stream's.
  void noteWait(const Checker& checker, StreamId on);
  // Call these two on the thread that runs the function.
  void begin(Running& function);
  void end(const Running& function);

  // Corrects the findings of one raw access. A trap knows the thread of an access. A change that
  // the compare guard sees may be that of any function that is running.
  void attribute(std::vector<Finding>& findings, GuardKind guard) const;

 private:
  // The work of a stream from `firstTick` on follows `clock`.
  struct Wait {
    Tick firstTick;
    Clock clock;
    uint64_t number;
  };

  bool precedes(const Running& function, StreamId stream, Tick tick) const;

  static inline constinit thread_local const Running* onThisThread = nullptr;

  uint64_t unfinished_ = 0;
  uint64_t lastWait_ = 0;
  std::vector<const Running*> running_;
  std::unordered_map<StreamId, std::vector<Wait>> waits_;  // It is empty while no function is due.
};

}  // namespace hostfence
