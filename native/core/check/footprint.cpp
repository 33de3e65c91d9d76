#include "core/check/footprint.h"

#include <algorithm>
#include <stdexcept>
#include <utility>

namespace hostfence {
namespace {

// The offset `count` steps after `from`.
uint64_t advance(uint64_t from, uint64_t step, uint64_t count) {
  constexpr uint64_t kLimit = uint64_t{1} << 63;
  uint64_t distance = 0;
  if (from > kLimit || __builtin_mul_overflow(step, count, &distance) || distance > kLimit - from) {
    throw std::invalid_argument("a range ends past 2^63 bytes");
  }
  return from + distance;
}

}  // namespace

Footprint::Footprint(uint64_t offset, uint64_t size, std::span<const Stride> strides)
    : offset_(offset), end_(offset) {
  if (strides.size() > kMaxStrides) throw std::invalid_argument("a range has at most 4 strides");
  const auto isEmpty = [](Stride stride) { return stride.count == 0; };
  if (size == 0 || std::any_of(strides.begin(), strides.end(), isEmpty)) return;

  size_ = size;
  end_ = advance(offset, size, 1);
  for (const Stride stride : strides) end_ = advance(end_, stride.step, stride.count - 1);

  // Most tensors are dense, with their strides in order.
  for (; !strides.empty() && (strides[0].count == 1 || strides[0].step <= size_);
       strides = strides.subspan(1)) {
    size_ += strides[0].step * (strides[0].count - 1);
  }
  if (strides.empty()) return;

  std::array<Stride, kMaxStrides> ascending{};
  std::copy(strides.begin(), strides.end(), ascending.begin());
  std::sort(ascending.begin(), ascending.end());

  uint64_t pieces = 1;
  for (const Stride stride : ascending) {
    if (stride.count <= 1) continue;
    if (stride.step <= size_) {
      // The repeats touch, so they form one longer piece.
      size_ += stride.step * (stride.count - 1);
    } else if (stride.count > kMaxPieces / pieces) {
      *this = blurred();
      return;
    } else {
      pieces *= stride.count;
      strides_[rank_++] = stride;
    }
  }
}

Footprint Footprint::blurred() const {
  Footprint result(offset_, end_ - offset_);
  result.approximate_ = true;
  return result;
}

void Footprint::appendPieces(std::vector<Range>& pieces) const {
  if (empty()) return;
  const size_t first = pieces.size();
  pieces.push_back({offset_, offset_ + size_});
  for (const Stride stride : strides()) {
    const size_t last = pieces.size();
    for (uint64_t repeat = 1; repeat < stride.count; ++repeat) {
      const uint64_t shift = repeat * stride.step;
      for (size_t i = first; i < last; ++i) {
        pieces.push_back({pieces[i].begin + shift, pieces[i].end + shift});
      }
    }
  }
}

RangeSet Footprint::bytes() const {
  std::vector<Range> pieces;
  appendPieces(pieces);
  return RangeSet(std::move(pieces));
}

}  // namespace hostfence
