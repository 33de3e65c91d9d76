// The few words of HIP and CUDA that kernels use, for a host compiler. The stand-in runtime sets
// the four variables before it runs each thread.
#pragma once

#include <math.h>

#define __device__
#define __global__

struct Dimensions {
  unsigned x;
};

Dimensions gridDim, blockDim, blockIdx, threadIdx;
