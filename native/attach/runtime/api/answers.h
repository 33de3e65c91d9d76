#pragma once

#include <algorithm>
#include <string_view>
#include <type_traits>

#include "attach/runtime/model/machine.h"

// The handlers of calls that have nothing to do on the virtual runtime but answer.
namespace hostfence::runtime::api {

template <typename Value>
void give(ApiCall& call, Value* output, std::type_identity_t<Value> value) {
  call.require(output != nullptr);
  *output = value;
}

// The text is cut to fit, and always ends in a zero.
inline void giveText(ApiCall& call, char* output, size_t room, std::string_view text) {
  call.require(output != nullptr && room > 0);
  *std::copy_n(text.begin(), std::min(text.size(), room - 1), output) = 0;
}

inline void succeed(ApiCall& /*call*/) {}

template <auto kValue>
void answer(ApiCall& call, decltype(kValue)* output) {
  give(call, output, kValue);
}

// The same where the output follows a handle.
template <auto kValue>
void answerFor(ApiCall& call, Handle /*object*/, decltype(kValue)* output) {
  give(call, output, kValue);
}

inline void makeHandle(ApiCall& call, Handle* output) { created(call, output); }

}  // namespace hostfence::runtime::api
