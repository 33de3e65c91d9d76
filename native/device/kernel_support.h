#pragma once

// Kernels are written with these. This text is compiled as it stands for the host, and at run time
// by hiprtc and nvcc, so it uses built-in types only.
//
// A kernel computes one item, which is a row of its result unless it says otherwise. Items run in
// any order, and on a GPU at once.

#ifdef HOSTFENCE_GPU
#define HOSTFENCE_KERNEL __device__ inline
#else
#include <cmath>
#define HOSTFENCE_KERNEL inline
#endif

namespace hostfence::kernels {

using Index = long long;

enum Type : int { kF32, kF16, kI32, kBF16, kU8 };

struct Operand {
  char* data;
  Index shape[4];   // The innermost dimension comes first.
  Index stride[4];  // Strides count bytes.
  int type;
};

struct Args {
  Operand out;
  Operand in[4];
  float param[8];
};

// A kernel returns a status for each item.
enum Status : int { kOk, kIndexOutOfRange };

template <typename To, typename From>
HOSTFENCE_KERNEL To bitCast(From from) {
  To to;
  __builtin_memcpy(&to, &from, sizeof to);
  return to;
}

// Free of branches, so that a row of them vectorizes.
HOSTFENCE_KERNEL float fromHalf(unsigned short half) {
  const unsigned magnitude = half & 0x7fffU;
  // Scaling by 2^112 rebiases the exponent, and normalizes subnormals.
  const unsigned scaled = bitCast<unsigned>(bitCast<float>(magnitude << 13) * 0x1p112F);
  const unsigned notFinite = magnitude >= 0x7c00U ? 0x7f800000U : 0U;
  return bitCast<float>(scaled | notFinite | (half & 0x8000U) << 16);
}

// Rounds to nearest, ties to even.
HOSTFENCE_KERNEL unsigned short toHalf(float value) {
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

HOSTFENCE_KERNEL Position positionOf(const Operand& tensor, Index row) {
  return {row % tensor.shape[1], row / tensor.shape[1] % tensor.shape[2],
          row / tensor.shape[1] / tensor.shape[2]};
}

// One row of elements. Floats are read and written as such, whichever way they are stored.
//
// Users' kernels share this namespace, so further helpers are members, which cannot clash with
// theirs.
struct Row {
  char* data;
  Index stride;
  Index length;
  int type;

  static HOSTFENCE_KERNEL Index sizeOf(int type) {
    return type == kU8 ? 1 : type == kF16 || type == kBF16 ? 2 : 4;
  }

  // A bfloat16 is the upper half of a float. This rounds to nearest, ties to even. A NaN gets its
  // quiet bit, or dropping the lower half could leave an infinity.
  static HOSTFENCE_KERNEL unsigned short toBfloat(float value) {
    const unsigned bits = bitCast<unsigned>(value);
    const bool isNan = (bits & 0x7fffffffU) > 0x7f800000U;
    const unsigned rounded = isNan ? bits | 0x400000U : bits + 0x7fffU + ((bits >> 16) & 1U);
    return static_cast<unsigned short>(rounded >> 16);
  }

  HOSTFENCE_KERNEL float operator[](Index i) const {
    const char* at = data + i * stride;
    if (type != kF16 && type != kBF16) return *reinterpret_cast<const float*>(at);
    const unsigned short bits = *reinterpret_cast<const unsigned short*>(at);
    return type == kF16 ? fromHalf(bits) : bitCast<float>(static_cast<unsigned>(bits) << 16);
  }

  HOSTFENCE_KERNEL void set(Index i, float value) const {
    char* at = data + i * stride;
    if (type != kF16 && type != kBF16) {
      *reinterpret_cast<float*>(at) = value;
    } else {
      *reinterpret_cast<unsigned short*>(at) = type == kF16 ? toHalf(value) : toBfloat(value);
    }
  }

  HOSTFENCE_KERNEL unsigned char& byte(Index i) const {
    return *reinterpret_cast<unsigned char*>(data + i * stride);
  }

  HOSTFENCE_KERNEL int& integer(Index i) const {
    return *reinterpret_cast<int*>(data + i * stride);
  }
};

// A smaller tensor repeats, which is how operands broadcast. An empty one gives an empty row.
HOSTFENCE_KERNEL Row rowAt(const Operand& tensor, Position at) {
  if (tensor.shape[1] == 0 || tensor.shape[2] == 0 || tensor.shape[3] == 0) {
    return {tensor.data, tensor.stride[0], 0, tensor.type};
  }
  return {tensor.data + at.i1 % tensor.shape[1] * tensor.stride[1] +
              at.i2 % tensor.shape[2] * tensor.stride[2] +
              at.i3 % tensor.shape[3] * tensor.stride[3],
          tensor.stride[0], tensor.shape[0], tensor.type};
}

// The one parameter of a GPU entry point.
struct Dispatch {
  Args args;
  Index items;
  // A failing item stores `tag + item` in host memory, where the next wait finds it.
  Index tag;
  volatile Index* failure;
};

}  // namespace hostfence::kernels

// Exports a kernel as `hostfence_NAME`.
#ifdef HOSTFENCE_GPU
#define HOSTFENCE_ENTRY(name, kernel)                                                  \
  extern "C" __global__ void hostfence_##name(Dispatch dispatch) {                     \
    const Index threads = static_cast<Index>(gridDim.x) * blockDim.x;                  \
    Index item = static_cast<Index>(blockIdx.x) * blockDim.x + threadIdx.x;            \
    for (; item < dispatch.items; item += threads) {                                   \
      if (kernel(dispatch.args, item) != kOk) *dispatch.failure = dispatch.tag + item; \
    }                                                                                  \
  }
#else
#define HOSTFENCE_ENTRY(name, kernel) \
  extern "C" Status hostfence_##name(const Args& args, Index item) { return kernel(args, item); }
#endif
