#pragma once

#include <cstdint>

#include "core/check/footprint.h"

namespace hostfence {

// Encloses the bytes of some footprints, closely enough that a search can pass over them all.
//
// The span alone cannot tell the columns or tiles of a matrix apart. So an outline may also have a
// period, such as the length of a row, and a phase: where in each period the bytes are.
struct Outline {
  Range span;
  uint64_t period = 0;  // A period of 0 means that there is none.
  Range phase;          // Begins below `period`, and wraps around if it ends above.

  // Of the footprint's steps, takes the one that leaves the largest share of a period untouched.
  static Outline of(const Footprint& footprint) {
    Outline best{footprint.span(), 0, {}};
    if (footprint.strides().empty()) return best;
    double bestShare = 1;
    for (const Stride stride : footprint.strides()) {
      const Range within = phaseOf(footprint, stride.step);
      const double share = static_cast<double>(within.size()) / static_cast<double>(stride.step);
      if (share >= bestShare) continue;
      best = {footprint.span(), stride.step, within};
      bestShare = share;
    }
    return best;
  }

  static Range phaseOf(const Footprint& footprint, uint64_t period) {
    const uint64_t begin = footprint.span().begin % period;
    uint64_t size = footprint.pieceSize();
    for (const Stride stride : footprint.strides())
      size += stride.step % period * (stride.count - 1);
    return {begin, begin + size};
  }

  void enclose(const Outline& other) {
    span = span.hull(other.span);
    if (period != other.period) {
      period = 0;
      phase = {};
    } else if (period != 0) {
      phase = phase.hull(other.phase);
    }
  }

  bool operator==(const Outline&) const = default;
};

// One footprint, to be held against many outlines.
class Probe {
 public:
  explicit Probe(const Footprint& footprint)
      : footprint_(footprint), own_(Outline::of(footprint)) {}

  const Footprint& footprint() const { return footprint_; }

  // False only if the footprint shares no byte with what `other` encloses.
  bool mayMeet(const Outline& other) {
    if (!own_.span.overlaps(other.span)) return false;
    return (own_.period | other.period) == 0 || mayBeInPhase(other);
  }

 private:
  bool mayBeInPhase(const Outline& other) {
    if (other.period != 0) {
      if (other.period != period_) {
        period_ = other.period;
        phase_ = Outline::phaseOf(footprint_, period_);
      }
      if (!phasesMeet(phase_, other.phase, period_)) return false;
    }
    if (other.span.size() >= own_.period) return true;
    const uint64_t begin = other.span.begin % own_.period;
    return phasesMeet(own_.phase, {begin, begin + other.span.size()}, own_.period);
  }

  static bool phasesMeet(Range a, Range b, uint64_t period) {
    const uint64_t ahead = b.begin >= a.begin ? b.begin - a.begin : b.begin + period - a.begin;
    return ahead < a.size() || period - ahead < b.size();
  }

  const Footprint& footprint_;
  const Outline own_;
  // The footprint's phase in the period that was last asked about, as neighbours have the same.
  uint64_t period_ = 0;
  Range phase_;
};

}  // namespace hostfence
