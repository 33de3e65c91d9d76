#pragma once

#include <chrono>
#include <condition_variable>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <random>
#include <string>
#include <thread>
#include <vector>

#include "core/options.h"
#include "platform/fork.h"

namespace hostfence {

// Decides when the virtual device's work runs, and runs it.
//
// Submitted work is *held* in its stream's queue. The timing *releases* it, always in a legal
// order, to one thread that runs it first come, first served. Only the callers' threads release,
// so the order of execution depends on the order of calls alone.
class Engine {
 public:
  struct Queue;

  struct Signal {
    Queue* queue = nullptr;  // A released signal has no queue.
    uint64_t position = 0;   // Signals are numbered in the order of their submits, in all engines.
    std::thread::id recorder;
    bool polled = false;
    bool ranEarly = false;  // It was released, though no wait of the host's had asked for that.
    bool reached = false;
    std::string failure;

    bool isUnseen() const { return queue || ranEarly; }
  };

  // Exactly one of the three is set.
  struct Item {
    std::function<void()> work;
    std::shared_ptr<Signal> waitsFor;
    std::shared_ptr<Signal> signals;
  };

  struct Queue {
    std::deque<Item> held;
    // As on a GPU a failure is sticky: the queue's later work is skipped and its fences report it.
    std::string failure;
  };

  // With `threadPatience`, each wait is held until its Turn has come.
  explicit Engine(Timing timing, std::chrono::milliseconds threadPatience = {});
  // Work that has not started never runs.
  ~Engine();
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;

  void submit(const std::shared_ptr<Queue>& queue, Item item);
  bool poll(Signal& signal);
  bool demand(Signal& signal);
  bool isReleased(const Signal& signal);
  // Returns the failure before the signal, or nothing.
  std::string wait(Signal& signal);
  // Runs the work before the signal now. To later polls and waits it still looks pending.
  void runEarly(Signal& signal);

 private:
  struct Released {
    std::shared_ptr<Queue> queue;
    Item item;
  };

  bool mayEndPoll(const Signal& signal) const;
  void releaseHead(const Queue* queue, bool isEarly = false);
  void releaseAtRandom();
  void releaseThrough(const Signal& signal, bool isEarly = false);
  void runAheadAtRandom(std::unique_lock<std::mutex>& lock);
  void ensureThread();
  void run();
  void continueInChild();

  const Timing timing_;
  const std::chrono::milliseconds threadPatience_;  // It is zero if no wait is held.
  std::mt19937_64 random_;  // The standard fixes its output, so a seed replays anywhere.
  std::mutex mutex_;
  std::condition_variable hasWork_;
  std::condition_variable progressed_;
  std::vector<std::shared_ptr<Queue>> holding_;  // The queues with held items.
  std::deque<Released> released_;                // The running item stays at the front.
  bool isWorking_ = false;  // Whether that item is being run, outside the lock.
  bool stopping_ = false;
  std::thread thread_;  // Starts with the first release: many a scheduler's CPU stays idle.
  ForkWatch forkWatch_;
};

}  // namespace hostfence
