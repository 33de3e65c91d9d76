#pragma once

#include "core/check/effort.h"
#include "core/check/footprint.h"

namespace hostfence {

Range stridedOverlap(const Footprint& a, const Footprint& b, Effort& effort);

// The span of the bytes that both touch; empty if they share none. It is always exact. Views of one
// tensor take a few steps, and unrelated strides at worst a few for each piece.
inline Range overlapOf(const Footprint& a, const Footprint& b, Effort& effort) {
  const Range common = a.span().within(b.span());
  if (common.empty()) return {};
  return a.strides().empty() && b.strides().empty() ? common : stridedOverlap(a, b, effort);
}

}  // namespace hostfence
