#include <algorithm>
#include <initializer_list>
#include <span>

#include "attach/runtime/api/handlers.h"

namespace hostfence::runtime {
namespace api {
namespace {

// NOLINTBEGIN(bugprone-macro-parentheses): a template's name cannot have them.
#define HOSTFENCE_FOLLOW(name, ...) Row{#name, &addressOfEntry<__VA_ARGS__>, true},
#define HOSTFENCE_ANSWER(name, ...) Row{#name, &addressOfEntry<__VA_ARGS__>, false},
#define HOSTFENCE_ROWS(table) table(HOSTFENCE_FOLLOW, HOSTFENCE_ANSWER)
// NOLINTEND(bugprone-macro-parentheses)

template <auto kHandler>
void* addressOfEntry() {
  return reinterpret_cast<void*>(&Entry<kHandler>::run);
}

constexpr Row kCudaRuntime[]{HOSTFENCE_ROWS(HOSTFENCE_CUDA_RUNTIME)
                                 HOSTFENCE_ROWS(HOSTFENCE_CUDA_UNDECLARED)};
constexpr Row kCuda12Runtime[]{HOSTFENCE_ROWS(HOSTFENCE_CUDA_12_RUNTIME)};
constexpr Row kCuda13Runtime[]{HOSTFENCE_ROWS(HOSTFENCE_CUDA_13_RUNTIME)};
constexpr Row kCudaDriver[]{HOSTFENCE_ROWS(HOSTFENCE_CUDA_DRIVER)
                                HOSTFENCE_ROWS(HOSTFENCE_CUDA_DRIVER_UNDECLARED)};
constexpr Row kBlas[]{HOSTFENCE_ROWS(HOSTFENCE_CUBLAS) HOSTFENCE_ROWS(HOSTFENCE_CUBLAS_UNDECLARED)};
constexpr Row kNvml[]{HOSTFENCE_ROWS(HOSTFENCE_NVML)};
constexpr Row kHip[]{HOSTFENCE_ROWS(HOSTFENCE_HIP) HOSTFENCE_ROWS(HOSTFENCE_HIP_6)
                         HOSTFENCE_ROWS(HOSTFENCE_HIP_UNDECLARED)};

const Row* findIn(std::span<const Row> rows, std::string_view name) {
  const auto found = std::ranges::find(rows, name, &Row::name);
  return found == rows.end() ? nullptr : &*found;
}

}  // namespace
}  // namespace api

const Row* findRow(const Front& front, std::string_view name) {
  using namespace api;
  switch (front.library) {
    case Library::CudaDriver: return findIn(kCudaDriver, name);
    case Library::Blas: return findIn(kBlas, name);
    case Library::Nvml: return findIn(kNvml, name);
    case Library::Hip: return findIn(kHip, name);
    case Library::CudaRuntime: break;
  }
  if (const Row* row = findIn(kCudaRuntime, name)) return row;
  return front.major == 12 ? findIn(kCuda12Runtime, name) : findIn(kCuda13Runtime, name);
}

}  // namespace hostfence::runtime
