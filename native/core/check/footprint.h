#pragma once

#include <array>
#include <compare>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "base/range_set.h"

namespace hostfence {

// One dimension of a footprint: `count` repeats, `step` bytes apart.
struct Stride {
  uint64_t step = 0;
  uint64_t count = 0;

  auto operator<=>(const Stride&) const = default;
};

// The bytes that one access touches: a piece, repeated along up to four dimensions.
class Footprint {
 public:
  static constexpr size_t kMaxStrides = 4;
  // Guarding or comparing a footprint may list its pieces, so one with more counts as its enclosing
  // span.
  static constexpr uint64_t kMaxPieces = uint64_t{1} << 20;

  Footprint() = default;
  // Throws std::invalid_argument on too many strides, or an end past 2^63.
  Footprint(uint64_t offset, uint64_t size, std::span<const Stride> strides = {});

  // The enclosing span, marked approximate: for ops that choose their bytes through indices.
  Footprint blurred() const;

  bool empty() const { return size_ == 0; }
  bool approximate() const { return approximate_; }
  Range span() const { return {offset_, end_}; }
  uint64_t pieceSize() const { return size_; }
  std::span<const Stride> strides() const { return std::span(strides_).first(rank_); }
  void appendPieces(std::vector<Range>& pieces) const;
  RangeSet bytes() const;

  auto operator<=>(const Footprint&) const = default;

 private:
  uint64_t offset_ = 0;
  uint64_t size_ = 0;  // Every piece has this size.
  uint64_t end_ = 0;
  size_t rank_ = 0;
  std::array<Stride, kMaxStrides> strides_{};  // Ascending steps, each larger than a piece.
  bool approximate_ = false;
};

}  // namespace hostfence
