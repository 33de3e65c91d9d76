#include "core/check/overlap.h"

#include <numeric>

namespace hostfence {
namespace {

// A footprint, or one repeat of its outer dimension.
struct Pattern {
  Range span;
  uint64_t pieceSize;
  std::span<const Stride> strides;

  explicit Pattern(const Footprint& footprint)
      : span(footprint.span()), pieceSize(footprint.pieceSize()), strides(footprint.strides()) {}

  Stride outer() const { return strides.empty() ? Stride{} : strides.back(); }

  Pattern repeat(uint64_t index) const {
    const auto [step, count] = outer();
    Pattern inner = *this;
    inner.span = {span.begin + step * index, span.end - step * (count - 1 - index)};
    inner.strides = strides.first(strides.size() - 1);
    return inner;
  }

  // The indices of the repeats whose spans overlap `other`, which must overlap the whole.
  Range repeatsIn(Range other) const {
    const auto [step, count] = outer();
    const uint64_t firstEnd = repeat(0).span.end;
    return {other.begin < firstEnd ? 0 : (other.begin - firstEnd) / step + 1,
            std::min(count, (other.end - 1 - span.begin) / step + 1)};
  }

  uint64_t pieces() const {
    uint64_t product = 1;
    for (const Stride stride : strides) product *= stride.count;
    return product;
  }
};

// All pieces of each start at one offset modulo every common divisor of the steps.
bool neverInPhase(const Pattern& a, const Pattern& b) {
  uint64_t period = 0;
  for (const Pattern* pattern : {&a, &b}) {
    for (const Stride stride : pattern->strides) period = std::gcd(period, stride.step);
  }
  if (period <= a.pieceSize) return false;
  const uint64_t ahead = (b.span.begin % period + period - a.span.begin % period) % period;
  return ahead >= a.pieceSize && period - ahead >= b.pieceSize;
}

Range hullOfAny(Range a, Range b) { return a.empty() ? b : b.empty() ? a : a.hull(b); }

// Takes two patterns apart from their outer dimensions inwards, within a number of steps.
class OverlapSearch {
 public:
  explicit OverlapSearch(uint64_t steps) : left_(steps) {}

  // The results mean nothing once this is 0.
  uint64_t stepsLeft() const { return left_; }

  Range common(const Pattern& a, const Pattern& b) {
    if (left_ == 0) return {};
    --left_;
    if (!a.span.overlaps(b.span)) return {};
    if (a.strides.empty() && b.strides.empty()) return a.span.within(b.span);
    if (neverInPhase(a, b)) return {};
    if (a.outer().step == b.outer().step) return hullOfAny(inStep(a, b, 0), inStep(b, a, 1));
    return a.outer().step > b.outer().step ? fromBothEnds(a, b) : fromBothEnds(b, a);
  }

 private:
  // With equal steps, what repeat `i + lead` of `a` shares with repeat `i` of `b` is the same for
  // each `i`, but for its place. This covers the leads from `leastLead` on.
  Range inStep(const Pattern& a, const Pattern& b, uint64_t leastLead) {
    const Pattern first = b.repeat(0);
    if (!a.span.overlaps(first.span)) return {};
    const Range leads = a.repeatsIn(first.span);
    Range result;
    for (uint64_t lead = std::max(leads.begin, leastLead); lead < leads.end && left_ > 0; ++lead) {
      Range shared = common(a.repeat(lead), first);
      if (shared.empty()) continue;
      shared.end += a.outer().step * (std::min(a.outer().count - lead, b.outer().count) - 1);
      result = hullOfAny(result, shared);
    }
    return result;
  }

  // Only the lowest and the highest common byte matter, so the repeats between them are skipped.
  Range fromBothEnds(const Pattern& repeated, const Pattern& other) {
    Range indices = repeated.repeatsIn(other.span);
    Range result;
    for (; !indices.empty() && left_ > 0; ++indices.begin) {
      const Pattern lowest = repeated.repeat(indices.begin);
      if (!result.empty() && lowest.span.begin >= result.begin) break;
      result = hullOfAny(result, common(lowest, other));
    }
    for (; !indices.empty() && left_ > 0; --indices.end) {
      const Pattern highest = repeated.repeat(indices.end - 1);
      if (highest.span.end <= result.end) break;
      result = hullOfAny(result, common(highest, other));
    }
    return result;
  }

  uint64_t left_;
};

}  // namespace

Range stridedOverlap(const Footprint& a, const Footprint& b, Effort& effort) {
  // A step here divides several times, and listing a piece includes sorting it.
  constexpr uint64_t kWeight = 4;
  const Pattern first(a);
  const Pattern second(b);
  const uint64_t pieces = first.pieces() + second.pieces();
  const uint64_t allowed = 4 * pieces;
  OverlapSearch search(allowed);
  const Range found = search.common(first, second);
  effort.spend(kWeight * (allowed - search.stepsLeft()));
  if (search.stepsLeft() > 0) return found;
  // Where repeats run into each other, the search could visit every pair of pieces.
  effort.spend(kWeight * pieces);
  return (a.bytes() & b.bytes()).span();
}

}  // namespace hostfence
