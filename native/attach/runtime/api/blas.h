#pragma once

#include <cstring>
#include <unordered_map>

#include "attach/runtime/api/answers.h"
#include "attach/runtime/model/model.h"

// cuBLAS and cuBLASLt. A matrix product counts as a kernel that is skipped, and declares no access.
namespace hostfence::runtime::api {

// A handle is the address of one of these.
struct BlasContext {
  Handle stream = nullptr;
  int mathMode = 0;
  int pointerMode = 0;
};

// cuBLAS has codes of its own, and this one says that a handle is not initialized.
inline constexpr Code kNoBlasContext{1};

inline void createBlas(ApiCall& call, BlasContext** context) {
  give(call, context, new BlasContext);
}

inline void destroyBlas(ApiCall& /*call*/, BlasContext* context) { delete context; }

template <auto kField, typename Value>
Code setBlas(ApiCall& /*call*/, BlasContext* context, Value value) {
  if (context) context->*kField = value;
  return context ? Code::Success : kNoBlasContext;
}

template <auto kField, typename Value>
Code getBlas(ApiCall& call, BlasContext* context, Value* value) {
  if (context) give(call, value, context->*kField);
  return context ? Code::Success : kNoBlasContext;
}

inline void skipOn(ApiCall& call, Handle stream) {
  Work work{Work::Type::Kernel, call.name()};
  work.mayHidePointers = true;
  call.model().locked(
      [&](Model& model) { model.submit(call, *model.streams.at(call, stream), std::move(work)); });
}

inline Code skipProduct(ApiCall& call, BlasContext* context) {
  if (context) skipOn(call, context->stream);
  return context ? Code::Success : kNoBlasContext;
}

inline void skipLtProduct(ApiCall& call, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word,
                          Word, Word, Word, Word, Word, Handle stream) {
  skipOn(call, stream);
}

inline constexpr size_t kHeuristicResultSize = 96;

inline void findLtAlgorithm(ApiCall& call, Word, Word, Word, Word, Word, Word, Word, int wanted,
                            void* results, int* count) {
  give(call, count, results && wanted > 0 ? 1 : 0);
  if (*count > 0) std::memset(results, 0, kHeuristicResultSize);
}

inline void blasVersion(ApiCall& call, Handle /*context*/, int* version) {
  give(call, version, call.front().major * 10000);
}

inline size_t ltVersion(ApiCall& call) { return static_cast<size_t>(call.front().major) * 10000; }

inline const char* statusText(ApiCall& /*call*/, int status) {
  return status == 0 ? "no error" : "an error of the virtual runtime";
}

}  // namespace hostfence::runtime::api
