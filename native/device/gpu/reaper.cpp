#include "device/gpu/reaper.h"

#include <atomic>
#include <thread>
#include <utility>

#include "platform/process.h"

namespace hostfence::gpu {
namespace {

using namespace std::chrono_literals;

constinit std::atomic<bool> exiting{false};

// Held shared by a thread that may be inside a driver. Never destroyed, as such threads are
// detached.
std::shared_mutex& inRuntime() {
  static auto* const mutex = new std::shared_mutex;
  return *mutex;
}

// A runtime tears itself down at exit, and must not find one of our threads inside it.
void stopAtExit() {
  exiting = true;
  // A free behind a stream that never finishes does not return, so the patience has a limit.
  for (int attempt = 0; attempt < 2000 && !Reaper::tryToPause(); ++attempt) {
    std::this_thread::sleep_for(1ms);
  }
}

// Returns whether the task is done with.
bool attempt(Reaper::Task& task) {
  const std::shared_lock lock(inRuntime());
  if (exiting || !task.isDue()) return false;
  task.destroy();
  task = {};  // The task's captures may call the runtime as they are destroyed.
  return true;
}

}  // namespace

void Reaper::defer(Task task) {
  static const bool isRegistered [[maybe_unused]] = (runBeforeLibrariesEnd(stopAtExit), true);
  const std::lock_guard lock(mutex_);
  tasks_.push_back(std::move(task));
  if (!std::exchange(running_, true))
    std::thread([self = shared_from_this()] { self->run(); }).detach();
}

void Reaper::drain(std::chrono::milliseconds limit) {
  std::unique_lock lock(mutex_);
  idle_.wait_for(lock, limit, [&] { return !running_; });
}

std::unique_lock<std::shared_mutex> Reaper::tryToPause() { return {inRuntime(), std::try_to_lock}; }

void Reaper::run() {
  std::unique_lock lock(mutex_);
  while (!tasks_.empty()) {
    std::deque<Task> round = std::exchange(tasks_, {});
    lock.unlock();
    std::deque<Task> notDue;
    for (Task& task : round) {
      if (!attempt(task)) notDue.push_back(std::move(task));
    }
    if (!notDue.empty()) std::this_thread::sleep_for(1ms);
    lock.lock();
    std::move(notDue.begin(), notDue.end(), std::back_inserter(tasks_));
  }
  running_ = false;
  idle_.notify_all();
}

}  // namespace hostfence::gpu
