#pragma once

#include "device/kernel_support.h"

// The built-in ops. Shapes and types are checked before a launch, but the values of indices cannot
// be, so kernels check those.
namespace hostfence::kernels {

HOSTFENCE_KERNEL void copyRow(Row from, Row to) {
  for (Index i = 0; i < to.length; ++i) {
    if (to.type == kI32) {
      to.integer(i) = from.integer(i);
    } else {
      to.set(i, from[i]);
    }
  }
}

HOSTFENCE_KERNEL Status copy(const Args& args, Index item) {
  const Position at = positionOf(args.out, item);
  copyRow(rowAt(args.in[0], at), rowAt(args.out, at));
  return kOk;
}

HOSTFENCE_KERNEL Status getRows(const Args& args, Index item) {
  const Index row = rowAt(args.in[1], {}).integer(item);
  if (row < 0 || row >= args.in[0].shape[1]) return kIndexOutOfRange;
  copyRow(rowAt(args.in[0], {row, 0, 0}), rowAt(args.out, {item, 0, 0}));
  return kOk;
}

// An item is a row of the source.
HOSTFENCE_KERNEL Status setRows(const Args& args, Index item) {
  const Index row = rowAt(args.in[1], {}).integer(item);
  if (row < 0 || row >= args.out.shape[1]) return kIndexOutOfRange;
  copyRow(rowAt(args.in[0], {item, 0, 0}), rowAt(args.out, {row, 0, 0}));
  return kOk;
}

template <bool kMultiply>
HOSTFENCE_KERNEL Status combine(const Args& args, Index item) {
  const Position at = positionOf(args.out, item);
  const Row a = rowAt(args.in[0], at), b = rowAt(args.in[1], at), out = rowAt(args.out, at);
  for (Index start = 0; start < out.length; start += b.length) {
    for (Index i = 0; i < b.length; ++i) {
      out.set(start + i, kMultiply ? a[start + i] * b[i] : a[start + i] + b[i]);
    }
  }
  return kOk;
}

HOSTFENCE_KERNEL Status add(const Args& args, Index item) { return combine<false>(args, item); }
HOSTFENCE_KERNEL Status mul(const Args& args, Index item) { return combine<true>(args, item); }

HOSTFENCE_KERNEL Status scale(const Args& args, Index item) {
  const Position at = positionOf(args.out, item);
  const Row x = rowAt(args.in[0], at), out = rowAt(args.out, at);
  for (Index i = 0; i < out.length; ++i) out.set(i, x[i] * args.param[0]);
  return kOk;
}

HOSTFENCE_KERNEL Status silu(const Args& args, Index item) {
  const Position at = positionOf(args.out, item);
  const Row x = rowAt(args.in[0], at), out = rowAt(args.out, at);
  for (Index i = 0; i < out.length; ++i) out.set(i, x[i] / (1.0F + expf(-x[i])));
  return kOk;
}

HOSTFENCE_KERNEL Status rmsNorm(const Args& args, Index item) {
  const Position at = positionOf(args.out, item);
  const Row x = rowAt(args.in[0], at), out = rowAt(args.out, at);
  float squares = 0;
  for (Index i = 0; i < x.length; ++i) squares += x[i] * x[i];
  const float factor = 1.0F / sqrtf(squares / static_cast<float>(x.length) + args.param[0]);
  for (Index i = 0; i < x.length; ++i) out.set(i, x[i] * factor);
  return kOk;
}

HOSTFENCE_KERNEL Status softMax(const Args& args, Index item) {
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
HOSTFENCE_KERNEL Status rope(const Args& args, Index item) {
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
HOSTFENCE_KERNEL float dot(Row a, Row b) {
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
HOSTFENCE_KERNEL Row dense(Row row) {
  return {row.data, kType == kF16 ? 2 : 4, row.length, kType};
}

// Each matrix of the first operand serves a run of the second's, as in grouped-query attention.
HOSTFENCE_KERNEL Status mulMat(const Args& args, Index item) {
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

// Each op's name, and its kernel.
#define HOSTFENCE_BUILT_IN_KERNELS(X) \
  X(add, add)                         \
  X(copy, copy)                       \
  X(get_rows, getRows)                \
  X(mul, mul)                         \
  X(mul_mat, mulMat)                  \
  X(rms_norm, rmsNorm)                \
  X(rope, rope)                       \
  X(scale, scale)                     \
  X(set_rows, setRows)                \
  X(silu, silu)                       \
  X(soft_max, softMax)
