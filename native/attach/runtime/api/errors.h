#pragma once

#include <utility>

#include "attach/runtime/api/answers.h"

namespace hostfence::runtime::api {

struct CodeTexts {
  const char *inCuda, *inDriver, *inHip, *text;
};

inline CodeTexts textsOf(Code code) {
  switch (code) {
#define HOSTFENCE_CODE(number, name, inDriver, text) \
  case Code::name: return {"cudaError" #name, "CUDA_ERROR_" #inDriver, "hipError" #name, text};
    HOSTFENCE_CODES(HOSTFENCE_CODE)
#undef HOSTFENCE_CODE
    case Code::Success: return {"cudaSuccess", "CUDA_SUCCESS", "hipSuccess", "no error"};
    case Code::OutOfMemory:
      return {"cudaErrorMemoryAllocation", "CUDA_ERROR_OUT_OF_MEMORY", "hipErrorOutOfMemory",
              "out of memory"};
    case Code::NotFound:
      return {"cudaErrorSymbolNotFound", "CUDA_ERROR_NOT_FOUND", "hipErrorNotFound", "not found"};
  }
  return textsOf(Code::Unknown);
}

inline const char* errorName(ApiCall& call, Code code) {
  return call.isHip() ? textsOf(code).inHip : textsOf(code).inCuda;
}

inline const char* errorText(ApiCall& /*call*/, Code code) { return textsOf(code).text; }

inline void giveErrorName(ApiCall& call, Code code, const char** name) {
  give(call, name, textsOf(code).inDriver);
}

inline void giveErrorText(ApiCall& call, Code code, const char** text) {
  give(call, text, textsOf(code).text);
}

inline Code takeLastError(ApiCall& /*call*/) {
  return std::exchange(ApiCall::lastError, Code::Success);
}

inline Code peekAtLastError(ApiCall& /*call*/) { return ApiCall::lastError; }

}  // namespace hostfence::runtime::api
