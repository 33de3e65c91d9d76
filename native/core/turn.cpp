#include "core/turn.h"

#include <algorithm>
#include <atomic>
#include <memory>
#include <new>
#include <optional>
#include <thread>
#include <utility>

#include "platform/fork.h"

namespace hostfence {
namespace {

using namespace std::chrono_literals;

constexpr auto kFirstPause = 20us;
constexpr auto kLongestPause = 1ms;
// These divide the patience: each time that it runs out, for a wait that may end by itself, and for
// all the threads together that have never used a device.
constexpr int kShrinking = 4;
constexpr int kForExpecting = 4;
constexpr int kForStrangers = 8;
// A loop that polls has many sleeps, so a thread's first one counts for less.
constexpr int kForFirstSleep = 4;
// Patience grows by this part of the time that passes, which bounds what futile holding costs.
constexpr int kRegrowth = 64;

constinit std::atomic<uint64_t> waitsCutShort{0};

// The program's wait must not fail for want of memory. It then ends at once, as on a real device.
template <typename Step>
void ifMemoryAllows(Step step) noexcept {
  try {
    step();
  } catch (const std::bad_alloc&) {
    return;
  }
}

}  // namespace

class Allowance {
 public:
  Turn::Time::duration left(Turn::Time::duration most) const {
    return left_ ? std::min(most, *left_ + (Turn::Time::now() - setAt_) / kRegrowth) : most;
  }

  void set(Turn::Time::duration left) {
    left_ = left;
    setAt_ = Turn::Time::now();
  }

 private:
  std::optional<Turn::Time::duration> left_;
  Turn::Time::time_point setAt_;
};

// The threads that hostfence knows. The lock is held for as long as a Census lives.
class Turn::Census {
 public:
  struct Member {
    bool isOwn = false;
    std::optional<uint64_t> heldAt;  // This is the position of the wait that it is held in.
    bool awaitsDevice = false;
    std::unique_ptr<Turn> polling;
    // Waits and polls each have an allowance for each state before `Blocked`.
    std::array<std::array<Allowance, 3>, 2> allowances{};
  };

  struct Threads {
    uint64_t depth = forkDepth();
    std::map<ThreadId, Member> members{};
    Allowance forStrangers{};
  };

  Census() : lock_(mutex) {
    if (!threads) threads = new Threads;  // It is never destroyed.
    if (threads->depth != forkDepth()) *threads = {};
  }

  Threads* operator->() const { return threads; }

  Member& own() const {
    if (std::exchange(joinedAtDepth, forkDepth() + 1) != forkDepth() + 1)
      threads->members[ownId = thisThread()] = {};
    return threads->members[ownId];
  }

  static inline constinit thread_local uint64_t joinedAtDepth = 0;  // It counts depths from 1.
  static inline constinit thread_local ThreadId ownId = 0;

 private:
  static inline constinit Mutex mutex;
  static inline constinit Threads* threads = nullptr;
  std::lock_guard<Mutex> lock_;
};

void Turn::noteUserOfDevice() noexcept {
  if (Census::joinedAtDepth != forkDepth() + 1) ifMemoryAllows([] { Census().own(); });
}

void Turn::noteOwnThread() noexcept {
  ifMemoryAllows([] { Census().own().isOwn = true; });
}

uint64_t Turn::cutShort() { return waitsCutShort; }

Turn::Hold::Hold(uint64_t position, Time::duration patience) noexcept {
  ifMemoryAllows([&] {
    Census().own().heldAt = position;
    Turn turn(position, patience);
    for (Time::duration pause = kFirstPause;;) {
      const Outlook outlook = turn.look(false);
      if (outlook == Outlook::QuietAgain) return;
      if (outlook == Outlook::Quiet) continue;
      std::this_thread::sleep_for(pause);
      pause = std::min<Time::duration>(2 * pause, kLongestPause);
    }
  });
}

Turn::Hold::~Hold() {
  ifMemoryAllows([] {
    const Census census;
    census.own().heldAt.reset();
    census.own().awaitsDevice = false;
  });
}

bool Turn::hasComeForPoll(uint64_t position, Time::duration patience) noexcept {
  bool hasCome = true;
  ifMemoryAllows([&] {
    std::unique_ptr<Turn> turn = std::move(Census().own().polling);
    if (!turn) turn = std::make_unique<Turn>(Turn(position, patience));
    turn->position_ = position;
    const Outlook first = turn->look(true);
    hasCome = (first == Outlook::Quiet ? turn->look(true) : first) == Outlook::QuietAgain;
    if (!hasCome) Census().own().polling = std::move(turn);
  });
  return hasCome;
}

// Threads are seen one after another, and one may wake another in between. So only a second look,
// at which none of them has run, shows that all were waiting at once.
Turn::Outlook Turn::look(bool isPoll) {
  Census census;
  if (census.own().isOwn) return Outlook::QuietAgain;
  const Time::time_point before = std::exchange(lookedAt_, Time::now());
  Outlook outlook = lookAtUsers(census, isPoll, lookedAt_ - before);
  if (outlook != Outlook::Busy && !isPoll)
    outlook = std::min(outlook, lookAtStrangers(census, lookedAt_ - before));
  if (outlook != Outlook::QuietAgain) return outlook;
  census.own().heldAt.reset();
  census.own().awaitsDevice = !isPoll;
  if (std::ranges::any_of(rivals_, [](const auto& rival) { return rival.second.isExcused; }))
    ++waitsCutShort;
  return outlook;
}

Turn::Outlook Turn::lookAtUsers(Census& census, bool isPoll, Time::duration elapsed) {
  Outlook outlook = Outlook::QuietAgain;
  for (auto next = census->members.begin(); next != census->members.end();) {
    auto& [id, member] = *next++;
    if (id == Census::ownId || member.isOwn) continue;
    if (member.heldAt) {
      // The oldest wait is held only by threads that have a limit, so this one needs none.
      if (std::pair(*member.heldAt, id) < std::pair(position_, Census::ownId))
        outlook = Outlook::Busy;
      continue;
    }
    Rival& rival = rivals_[id];
    if (rival.isExcused) continue;
    const ThreadSight before = std::exchange(rival.sight, lookAt(id));
    const bool hasRun = before.processorTime != rival.sight.processorTime;
    if (rival.sight.state == ThreadState::Gone) {
      // It may have woken another thread before it ended.
      outlook = std::min(outlook, Outlook::Quiet);
      census->members.erase(ThreadId{id});
      continue;
    }
    const bool isInactive = rival.sight.state == ThreadState::Blocked && !member.awaitsDevice;
    if (isInactive && !hasRun) continue;
    // A thread that is blocked each time, but has run in between, is busy too.
    const bool isBrieflyBlocked = isInactive && before.state != ThreadState::Blocked;
    const ThreadState state =
        rival.sight.state == ThreadState::Blocked ? ThreadState::Running : rival.sight.state;
    const bool isSleeping = state == ThreadState::Sleeping;
    if (isSleeping && hasRun) ++rival.sleeps;

    const auto index = static_cast<size_t>(state);
    Allowance& allowance = member.allowances[isPoll ? 1 : 0][index];
    const Time::duration left =
        allowance.left(state == ThreadState::Expecting ? patience_ / kForExpecting : patience_);
    rival.spent[index] += isSleeping && rival.sleeps <= 1 ? elapsed / kForFirstSleep : elapsed;
    if (isBrieflyBlocked) {
      outlook = std::min(outlook, Outlook::Quiet);
    } else if (rival.spent[index] < left) {
      outlook = Outlook::Busy;
    } else {
      rival.isExcused = true;
      allowance.set(left / kShrinking);
    }
  }
  return outlook;
}

// A thread that has never used a device may still store to its memory. Most such threads belong to
// pools that spin, so they share one small allowance, which also pays for looking at them.
Turn::Outlook Turn::lookAtStrangers(Census& census, Time::duration elapsed) {
  Time::duration left = census->forStrangers.left(patience_ / kForStrangers);
  if (std::exchange(wasHeldByStranger_, false)) census->forStrangers.set(left -= elapsed);
  const auto isOnly = [&](const auto& member) {
    return member.first == Census::ownId || member.second.isOwn;
  };
  const uint64_t threads = left > 0s ? threadCount() : 0;
  if (threads == 0 ||
      (threads == census->members.size() && std::ranges::all_of(census->members, isOnly)))
    return Outlook::QuietAgain;

  Outlook outlook = Outlook::QuietAgain;
  const std::vector<ThreadId> all = threadsOfProcess();
  std::erase_if(census->members, [&](const auto& member) {
    return member.second.isOwn && std::ranges::find(all, member.first) == all.end();
  });
  for (const ThreadId id : all) {
    if (census->members.contains(id)) continue;
    ThreadSight& sight = rivals_[id].sight;
    const ThreadSight before = std::exchange(sight, lookAt(id));
    if (sight.state <= ThreadState::Sleeping) outlook = Outlook::Busy;
    if (sight.processorTime != before.processorTime) outlook = std::min(outlook, Outlook::Quiet);
  }
  wasHeldByStranger_ = outlook != Outlook::QuietAgain;
  if (!wasHeldByStranger_) census->forStrangers.set(left - (Time::now() - lookedAt_));
  return outlook;
}

}  // namespace hostfence
