#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "core/clock.h"
#include "core/range_set.h"
#include "ggml/buffers.h"

namespace hostfence::ggml {

// The order of one asynchronous backend's calls. It tells the sanitizer, and keeps for the ring,
// which runs with checking off too, how far the host has waited.
class Timeline : public std::enable_shared_from_this<Timeline> {
 public:
  struct Point {
    std::shared_ptr<Timeline> timeline;
    Tick tick;
    Clock clock;  // Empty with checking off.
  };

  explicit Timeline(std::string name);
  ~Timeline();
  Timeline(const Timeline&) = delete;
  Timeline& operator=(const Timeline&) = delete;

  // Call before the backend gets the work.
  void submit(const char* call, const AccessList& list);
  // The last submit writes these host addresses.
  void noteDownload(Range addresses);
  Point record();
  void waitOnStream(const char* call, const Point& point) const;
  // Call once the host has really waited.
  static void waitedOnHost(const char* call, const Point& point);

  const std::string& name() const { return name_; }
  Tick submitted() const { return submitted_; }
  bool isPending(Tick tick) const { return tick > waited_; }
  bool hasPendingDownload(Range addresses) const;

 private:
  struct Download {
    Tick tick;
    Range addresses;
  };

  const std::string name_;
  StreamId stream_{};
  std::atomic<Tick> submitted_{0};
  // May lag behind the checker, which also credits waits that reach here through other streams.
  // That costs the ring a needless wait at worst.
  std::atomic<Tick> waited_{0};
  mutable std::mutex mutex_;
  std::vector<Download> downloads_;
};

}  // namespace hostfence::ggml
