#pragma once

#include <cmath>

// The built-in ops. A kernel computes one item (a row of its result, unless it says otherwise),
// and items are independent. Shapes and types are checked before a launch, but the values of
// indices cannot be, so kernels check those.
namespace hostfence::kernels {

using Index = long long;

enum Type : int { kF32, kF16, kI32 };

struct Operand {
  char* data;
  Index shape[4];   // Innermost first.
  Index stride[4];  // In bytes.
  int type;
};

struct Args {
  Operand out;
  Operand in[3];
  float param[2];
};

// What a kernel returns.
enum Status : int { kOk, kIndexOutOfRange };

template <typename To, typename From>
inline To bitCast(From from) {
  To to;
  __builtin_memcpy(&to, &from, sizeof to);
  return to;
}

// Free of branches, so that a row of them vectorizes.
inline float fromHalf(unsigned short half) {
  const unsigned magnitude = half & 0x7fffU;
  // Scaling by 2^112 rebiases the exponent, and normalizes subnormals.
  const unsigned scaled = bitCast<unsigned>(bitCast<float>(magnitude << 13) * 0x1p112F);
  const unsigned notFinite = magnitude >= 0x7c00U ? 0x7f800000U : 0U;
  return bitCast<float>(scaled | notFinite | (half & 0x8000U) << 16);
}

// Rounds to nearest, ties to even.
inline unsigned short toHalf(float value) {
  const unsigned bits = bitCast<unsigned>(value);
  const unsigned magnitude = bits & 0x7fffffffU;
  unsigned half = 0;
  if (magnitude >= 0x47800000U) {
    half = magnitude > 0x7f800000U ? 0x7e00U : 0x7c00U;
  } else if (magnitude < 0x38800000U) {
    // Next to 0.5, a float's last place is a subnormal half's, so the addition rounds for us.
    half = bitCast<unsigned>(bitCast<float>(magnitude) + 0.5F) - 0x3f000000U;
  } else {
    half = (magnitude - 0x38000000U + 0xfffU + ((magnitude >> 13) & 1U)) >> 13;
  }
  return static_cast<unsigned short>(half | ((bits >> 16) & 0x8000U));
}

struct Position {
  Index i1, i2, i3;
};

inline Position positionOf(const Operand& tensor, Index row) {
  return {row % tensor.shape[1], row / tensor.shape[1] % tensor.shape[2],
          row / tensor.shape[1] / tensor.shape[2]};
}

// One row of floats, whichever way they are stored.
struct Row {
  char* data;
  Index stride;
  Index length;
  int type;

  float operator[](Index i) const {
    const char* at = data + i * stride;
    return type == kF16 ? fromHalf(*reinterpret_cast<const unsigned short*>(at))
                        : *reinterpret_cast<const float*>(at);
  }

  void set(Index i, float value) const {
    char* at = data + i * stride;
    if (type == kF16) {
      *reinterpret_cast<unsigned short*>(at) = toHalf(value);
    } else {
      *reinterpret_cast<float*>(at) = value;
    }
  }

  int& integer(Index i) const { return *reinterpret_cast<int*>(data + i * stride); }
};

// A smaller tensor repeats, which is how operands broadcast.
inline Row rowAt(const Operand& tensor, Position at) {
  return {tensor.data + at.i1 % tensor.shape[1] * tensor.stride[1] +
              at.i2 % tensor.shape[2] * tensor.stride[2] +
              at.i3 % tensor.shape[3] * tensor.stride[3],
          tensor.stride[0], tensor.shape[0], tensor.type};
}

inline void copyRow(Row from, Row to) {
  for (Index i = 0; i < to.length; ++i) {
    if (to.type == kI32) {
      to.integer(i) = from.integer(i);
    } else {
      to.set(i, from[i]);
    }
  }
}

inline Status copy(const Args& args, Index item) {
  const Position at = positionOf(args.out, item);
  copyRow(rowAt(args.in[0], at), rowAt(args.out, at));
  return kOk;
}

inline Status getRows(const Args& args, Index item) {
  const Index row = rowAt(args.in[1], {}).integer(item);
  if (row < 0 || row >= args.in[0].shape[1]) return kIndexOutOfRange;
  copyRow(rowAt(args.in[0], {row, 0, 0}), rowAt(args.out, {item, 0, 0}));
  return kOk;
}

// An item is a row of the source.
inline Status setRows(const Args& args, Index item) {
  const Index row = rowAt(args.in[1], {}).integer(item);
  if (row < 0 || row >= args.out.shape[1]) return kIndexOutOfRange;
  copyRow(rowAt(args.in[0], {item, 0, 0}), rowAt(args.out, {row, 0, 0}));
  return kOk;
}

template <bool kMultiply>
inline Status combine(const Args& args, Index item) {
  const Position at = positionOf(args.out, item);
  const Row a = rowAt(args.in[0], at), b = rowAt(args.in[1], at), out = rowAt(args.out, at);
  for (Index start = 0; start < out.length; start += b.length) {
    for (Index i = 0; i < b.length; ++i) {
      out.set(start + i, kMultiply ? a[start + i] * b[i] : a[start + i] + b[i]);
    }
  }
  return kOk;
}

inline Status add(const Args& args, Index item) { return combine<false>(args, item); }
inline Status mul(const Args& args, Index item) { return combine<true>(args, item); }

inline Status scale(const Args& args, Index item) {
  const Position at = positionOf(args.out, item);
  const Row x = rowAt(args.in[0], at), out = rowAt(args.out, at);
  for (Index i = 0; i < out.length; ++i) out.set(i, x[i] * args.param[0]);
  return kOk;
}

inline Status silu(const Args& args, Index item) {
  const Position at = positionOf(args.out, item);
  const Row x = rowAt(args.in[0], at), out = rowAt(args.out, at);
  for (Index i = 0; i < out.length; ++i) out.set(i, x[i] / (1.0F + expf(-x[i])));
  return kOk;
}

inline Status rmsNorm(const Args& args, Index item) {
  const Position at = positionOf(args.out, item);
  const Row x = rowAt(args.in[0], at), out = rowAt(args.out, at);
  float squares = 0;
  for (Index i = 0; i < x.length; ++i) squares += x[i] * x[i];
  const float factor = 1.0F / sqrtf(squares / static_cast<float>(x.length) + args.param[0]);
  for (Index i = 0; i < x.length; ++i) out.set(i, x[i] * factor);
  return kOk;
}

inline Status softMax(const Args& args, Index item) {
  const Position at = positionOf(args.out, item);
  const Row x = rowAt(args.in[0], at), out = rowAt(args.out, at);
  float largest = x[0];
  for (Index i = 1; i < x.length; ++i) largest = x[i] > largest ? x[i] : largest;
  float sum = 0;
  for (Index i = 0; i < x.length; ++i) {
    out.set(i, expf(x[i] - largest));
    sum += out[i];
  }
  for (Index i = 0; i < x.length; ++i) out.set(i, out[i] / sum);
  return kOk;
}

// Turns each adjacent pair by its token's position times the pair's frequency.
inline Status rope(const Args& args, Index item) {
  const Position at = positionOf(args.out, item);
  const Row x = rowAt(args.in[0], at), out = rowAt(args.out, at);
  const auto position = static_cast<float>(rowAt(args.in[1], {}).integer(at.i2));
  const Row frequencies = rowAt(args.in[2], {});
  for (Index pair = 0; pair < frequencies.length; ++pair) {
    const float angle = position * frequencies[pair];
    const float first = x[2 * pair], second = x[2 * pair + 1];
    out.set(2 * pair, first * cosf(angle) - second * sinf(angle));
    out.set(2 * pair + 1, first * sinf(angle) + second * cosf(angle));
  }
  for (Index i = 2 * frequencies.length; i < x.length; ++i) out.set(i, x[i]);
  return kOk;
}

// Eight running sums let a compiler vectorize without reordering additions.
inline float dot(Row a, Row b) {
  constexpr Index kLanes = 8;
  float sums[kLanes] = {};
  Index i = 0;
  for (; i + kLanes <= a.length; i += kLanes) {
    for (Index lane = 0; lane < kLanes; ++lane) sums[lane] += a[i + lane] * b[i + lane];
  }
  float total = 0;
  for (; i < a.length; ++i) total += a[i] * b[i];
  for (const float sum : sums) total += sum;
  return total;
}

// The same row, with its layout spelled as constants that the compiler can specialize on.
template <Type kType>
inline Row dense(Row row) {
  return {row.data, kType == kF16 ? 2 : 4, row.length, kType};
}

// Each matrix of the first operand serves a run of the second's, as in grouped-query attention.
inline Status mulMat(const Args& args, Index item) {
  const Operand& matrices = args.in[0];
  const Position at = positionOf(args.out, item);
  const Row b = rowAt(args.in[1], at), out = rowAt(args.out, at);
  Row a = rowAt(matrices, {0, at.i2 / (args.out.shape[2] / matrices.shape[2]),
                           at.i3 / (args.out.shape[3] / matrices.shape[3])});
  const bool isDense = b.type == kF32 && b.stride == 4 && a.stride == (a.type == kF16 ? 2 : 4);
  for (Index i = 0; i < out.length; ++i, a.data += matrices.stride[1]) {
    out.set(i, !isDense         ? dot(a, b)
               : a.type == kF16 ? dot(dense<kF16>(a), dense<kF32>(b))
                                : dot(dense<kF32>(a), dense<kF32>(b)));
  }
  return kOk;
}

}  // namespace hostfence::kernels
