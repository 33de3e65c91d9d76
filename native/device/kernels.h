#pragma once

#include "device/kernel_support.h"

// The built-in ops. Shapes and types are checked before a launch, and no result is empty. Indices
// that a device computed cannot be checked then, so kernels check all indices.
namespace hostfence::kernels {

HOSTFENCE_KERNEL void copyRow(Row from, Row to) {
  for (Index i = 0; i < to.length; ++i) {
    if (to.type == kI32) {
      to.integer(i) = from.integer(i);
    } else if (to.type == kU8) {
      to.byte(i) = from.byte(i);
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

// The param is the axis along which the second operand follows the first.
HOSTFENCE_KERNEL Status concat(const Args& args, Index item) {
  const int axis = static_cast<int>(args.param[0]);
  const Index seam = args.in[0].shape[axis];
  const Position at = positionOf(args.out, item);
  const Row out = rowAt(args.out, at);
  if (axis == 0) {
    copyRow(rowAt(args.in[0], at), {out.data, out.stride, seam, out.type});
    copyRow(rowAt(args.in[1], at),
            {out.data + seam * out.stride, out.stride, out.length - seam, out.type});
    return kOk;
  }
  Position from = at;
  Index& along = axis == 1 ? from.i1 : axis == 2 ? from.i2 : from.i3;
  const bool isSecond = along >= seam;
  if (isSecond) along -= seam;
  copyRow(rowAt(args.in[isSecond ? 1 : 0], from), out);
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

// The approximation through tanh, as in ggml_gelu.
HOSTFENCE_KERNEL Status gelu(const Args& args, Index item) {
  constexpr float kRootOfTwoOverPi = 0.7978845608F;
  const Position at = positionOf(args.out, item);
  const Row x = rowAt(args.in[0], at), out = rowAt(args.out, at);
  for (Index i = 0; i < out.length; ++i) {
    const float value = x[i];
    const float inner = kRootOfTwoOverPi * (value + 0.044715F * value * value * value);
    out.set(i, 0.5F * value * (1.0F + tanhf(inner)));
  }
  return kOk;
}

// The variance has a pass of its own: taken from the mean square, a large mean would swamp it.
HOSTFENCE_KERNEL Status layerNorm(const Args& args, Index item) {
  const Position at = positionOf(args.out, item);
  const Row x = rowAt(args.in[0], at), out = rowAt(args.out, at);
  const auto count = static_cast<float>(x.length);
  // Summing the distances from one element keeps the sum small, and so exact enough.
  const float first = x[0];
  float distances = 0;
  for (Index i = 0; i < x.length; ++i) distances += x[i] - first;
  const float mean = first + distances / count;
  float squares = 0;
  for (Index i = 0; i < x.length; ++i) squares += (x[i] - mean) * (x[i] - mean);
  const float factor = 1.0F / sqrtf(squares / count + args.param[0]);
  for (Index i = 0; i < x.length; ++i) out.set(i, (x[i] - mean) * factor);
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

// An item is a row of the operand, and an element of the dense result. Of equal elements the last
// wins, as on ggml's CPU. A NaN never does.
HOSTFENCE_KERNEL Status argmax(const Args& args, Index item) {
  const Row x = rowAt(args.in[0], positionOf(args.in[0], item));
  float largest = bitCast<float>(0xff800000U);  // These are the bits of minus infinity.
  Index best = 0;
  for (Index i = 0; i < x.length; ++i) {
    if (x[i] >= largest) {
      largest = x[i];
      best = i;
    }
  }
  rowAt(args.out, {}).integer(item) = static_cast<int>(best);
  return kOk;
}

// Turns each pair by its token's position times the pair's frequency. A pair is two neighbours, or
// with `kHalves` one element from each half of those that turn.
template <bool kHalves>
HOSTFENCE_KERNEL Status rotate(const Args& args, Index item) {
  const Position at = positionOf(args.out, item);
  const Row x = rowAt(args.in[0], at), out = rowAt(args.out, at);
  const auto position = static_cast<float>(rowAt(args.in[1], {}).integer(at.i2));
  const Row frequencies = rowAt(args.in[2], {});
  for (Index pair = 0; pair < frequencies.length; ++pair) {
    const float angle = position * frequencies[pair];
    const Index one = kHalves ? pair : 2 * pair;
    const Index other = one + (kHalves ? frequencies.length : 1);
    const float first = x[one], second = x[other];
    out.set(one, first * cosf(angle) - second * sinf(angle));
    out.set(other, first * sinf(angle) + second * cosf(angle));
  }
  for (Index i = 2 * frequencies.length; i < x.length; ++i) out.set(i, x[i]);
  return kOk;
}

HOSTFENCE_KERNEL Status rope(const Args& args, Index item) { return rotate<false>(args, item); }
HOSTFENCE_KERNEL Status ropeNeox(const Args& args, Index item) { return rotate<true>(args, item); }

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
  return {row.data, Row::sizeOf(kType), row.length, kType};
}

// Each matrix of the first operand serves a run of the second's, as in grouped-query attention.
HOSTFENCE_KERNEL Status mulMat(const Args& args, Index item) {
  const Operand& matrices = args.in[0];
  const Position at = positionOf(args.out, item);
  const Row b = rowAt(args.in[1], at), out = rowAt(args.out, at);
  Row a = rowAt(matrices, {0, at.i2 / (args.out.shape[2] / matrices.shape[2]),
                           at.i3 / (args.out.shape[3] / matrices.shape[3])});
  const bool isDense = b.type == kF32 && b.stride == 4 && a.stride == Row::sizeOf(a.type);
  for (Index i = 0; i < out.length; ++i, a.data += matrices.stride[1]) {
    out.set(i, !isDense          ? dot(a, b)
               : a.type == kF16  ? dot(dense<kF16>(a), dense<kF32>(b))
               : a.type == kBF16 ? dot(dense<kBF16>(a), dense<kF32>(b))
                                 : dot(dense<kF32>(a), dense<kF32>(b)));
  }
  return kOk;
}

}  // namespace hostfence::kernels

// Each op's name, and its kernel.
#define HOSTFENCE_BUILT_IN_KERNELS(X) \
  X(add, add)                         \
  X(argmax, argmax)                   \
  X(concat, concat)                   \
  X(copy, copy)                       \
  X(gelu, gelu)                       \
  X(get_rows, getRows)                \
  X(layer_norm, layerNorm)            \
  X(mul, mul)                         \
  X(mul_mat, mulMat)                  \
  X(rms_norm, rmsNorm)                \
  X(rope, rope)                       \
  X(rope_neox, ropeNeox)              \
  X(scale, scale)                     \
  X(set_rows, setRows)                \
  X(silu, silu)                       \
  X(soft_max, softMax)
