#pragma once

#include "attach/runtime/api/blas.h"
#include "attach/runtime/api/cuda_table.h"
#include "attach/runtime/api/errors.h"
#include "attach/runtime/api/graphs.h"
#include "attach/runtime/api/hip_table.h"
#include "attach/runtime/api/kernels.h"
#include "attach/runtime/api/lookups.h"
#include "attach/runtime/api/nvml.h"

// Brings together all that the tables name.
namespace hostfence::runtime::api {

using enum MemoryKind;
using enum Direction;

}  // namespace hostfence::runtime::api
