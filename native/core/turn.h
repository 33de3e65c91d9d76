#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <map>

#include "platform/threads.h"

namespace hostfence {

// All host threads share one clock, so one thread's wait would hide another's race if it ended
// first. A clock for each thread would need to see every lock, queue and atomic flag, and would
// give a false alarm for each that it missed. So the virtual device takes the worst order instead:
// a wait ends only once no other thread can go on without it, and the wait for the oldest work ends
// first. That order is legal, so it causes no false alarm.
//
// A thread that spins or polls looks busy although it waits. So each thread is given only some
// patience, which shrinks whenever it runs out, and slowly grows back.
//
// A Turn is one thread's claim to end its wait.
class Turn {
 public:
  using Time = std::chrono::steady_clock;

  // Holds the calling thread's wait, from when it is made until the turn has come. It must live
  // until the device has done the awaited work. `position` says where the awaited point lies among
  // all that any device has recorded.
  class Hold {
   public:
    Hold(uint64_t position, Time::duration patience) noexcept;
    ~Hold();
    Hold(const Hold&) = delete;
    Hold& operator=(const Hold&) = delete;
  };

  // Looks without blocking. A thread's polls count as one wait, until one of them succeeds.
  static bool hasComeForPoll(uint64_t position, Time::duration patience) noexcept;

  // A thread that has used a device gets much more patience than any other.
  static void noteUserOfDevice() noexcept;
  // No wait is held for one of hostfence's own threads, or on one.
  static void noteOwnThread() noexcept;
  // Counts the waits that have ended while a thread that uses a device was still busy.
  static uint64_t cutShort();

 private:
  // Another thread, as this wait has seen it so far.
  struct Rival {
    ThreadSight sight{ThreadState::Gone, {}};
    std::array<Time::duration, 3> spent{};  // There is an entry for each state before `Blocked`.
    unsigned sleeps = 0;
    bool isExcused = false;
  };

  enum class Outlook : uint8_t { Busy, Quiet, QuietAgain };
  class Census;

  Turn(uint64_t position, Time::duration patience) : position_(position), patience_(patience) {}

  Outlook look(bool isPoll);
  Outlook lookAtUsers(Census& census, bool isPoll, Time::duration elapsed);
  Outlook lookAtStrangers(Census& census, Time::duration elapsed);

  uint64_t position_;
  Time::duration patience_;
  Time::time_point lookedAt_ = Time::now();
  std::map<ThreadId, Rival> rivals_;
  bool wasHeldByStranger_ = false;
};

}  // namespace hostfence
