#include "core/host_functions.h"

#include <algorithm>
#include <bit>
#include <span>
#include <utility>

namespace hostfence {

void HostFunctions::noteWait(const Checker& checker, StreamId on) {
  if (unfinished_ == 0) return;
  std::vector<Wait>& waits = waits_[on];
  Clock clock = checker.record(on);
  const Tick firstTick = clock.at(on) + 1;
  waits.push_back({firstTick, std::move(clock), ++lastWait_});
  if (!std::has_single_bit(waits.size())) return;
  // A wait is of no more use once the work up to the next one has been retired.
  const auto needed =
      std::ranges::find_if(waits, [&](const Wait& wait) { return checker.isPending(wait.clock); });
  if (needed != waits.begin()) waits.erase(waits.begin(), needed - 1);
}

void HostFunctions::begin(Running& function) {
  function.waitsBefore = lastWait_;
  running_.push_back(&function);
  onThisThread = &function;
}

void HostFunctions::end(const Running& function) {
  onThisThread = nullptr;
  std::erase(running_, &function);
  if (unfinished_ > 0) --unfinished_;
  if (unfinished_ == 0) waits_.clear();
}

bool HostFunctions::precedes(const Running& function, StreamId stream, Tick tick) const {
  if (stream == function.stream) return true;
  const auto waits = waits_.find(stream);
  if (waits == waits_.end()) return false;
  const auto next = std::ranges::upper_bound(waits->second, tick, {}, &Wait::firstTick);
  if (next == waits->second.begin()) return false;
  // A clock leaves out retired work, as the function is once it has begun. So a later wait may be
  // for it.
  const Wait& last = *(next - 1);
  return last.number > function.waitsBefore || last.clock.at(function.stream) >= function.tick;
}

void HostFunctions::attribute(std::vector<Finding>& findings, GuardKind guard) const {
  std::span<const Running* const> suspects = running_;
  if (guard == GuardKind::Trap) suspects = {&onThisThread, onThisThread ? 1U : 0U};
  if (suspects.empty()) return;
  std::erase_if(findings, [&](const Finding& finding) {
    return finding.submit > 0 && std::ranges::any_of(suspects, [&](const Running* function) {
             return precedes(*function, finding.earlierStream, finding.submit);
           });
  });
  for (Finding& finding : findings) {
    finding.later.on = suspects.front()->streamName;
    finding.later.onHost = false;
    finding.later.op = "a host function";
  }
}

}  // namespace hostfence
