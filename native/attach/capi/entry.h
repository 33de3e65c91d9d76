#pragma once

#include <memory>
#include <stdexcept>
#include <string>
#include <tuple>
#include <type_traits>
#include <unordered_map>

#include "core/options.h"
#include "hostfence.h"
#include "platform/fork.h"

// The border between C and C++: where calls come in, and exceptions stop.
namespace hostfence::capi {

// The function of that name in the library that `hostfence run` preloads, if this is another copy
// of hostfence. Every call is then passed on, so that a process has one checker. A preloaded
// library that lacks the function ends the process: the two copies' handles must never mix.
void* preloadedFunction(const char* name) noexcept;

// Turns the exception that is being handled into a status, and keeps its message for
// hostfence_last_error.
hostfence_status statusOfException(const char* function) noexcept;
const char* lastError() noexcept;

// Runs `body` as the exported function `name`, whose parameters are exactly `arguments`. Each
// lambda has a type of its own, so each function looks itself up once. Out of line, so that with
// checking off its caller is a test and a return.
template <typename... Arguments, typename Body>
[[gnu::noinline]] hostfence_status enter(const char* name, std::tuple<Arguments...> arguments,
                                         Body body) {
  static auto* const preloaded =
      reinterpret_cast<hostfence_status (*)(Arguments...)>(preloadedFunction(name));
  if (preloaded) return std::apply(preloaded, arguments);
  try {
    if constexpr (std::is_void_v<decltype(body(name))>) {
      body(name);
      return HOSTFENCE_OK;
    } else {
      return body(name);
    }
  } catch (...) {
    return statusOfException(name);
  }
}

// The same for a function that cannot fail.
template <auto kBody, typename... Arguments>
auto enterInfallible(const char* name, Arguments... arguments) {
  static auto* const preloaded = reinterpret_cast<decltype(kBody)>(preloadedFunction(name));
  return (preloaded ? preloaded : kBody)(arguments...);
}

using Text = const char*;

inline void require(bool holds, const char* otherwise) {
  if (!holds) throw std::invalid_argument(otherwise);
}

// Nulls an output, so that it is null after any failure.
template <typename Pointer>
Pointer*& cleared(Pointer** output) {
  require(output != nullptr, "the output is NULL");
  return *output = nullptr;
}

inline std::string textOf(const char* text) { return text ? text : ""; }

// The environment's options with a caller's on top. The environment's files are the process's own.
Options optionsWith(const char* list);

uintptr_t nextHandle();

// The live objects of one kind. A handle is a number that is never given out again, so a stale or
// mistyped one is a status and not a crash, and an object outlives the calls that are using it.
template <typename Handle, typename Object>
class Handles {
 public:
  static Handle* add(std::shared_ptr<Object> object) {
    auto* handle = reinterpret_cast<Handle*>(nextHandle());
    const std::lock_guard lock(table().mutex);
    table().objects.emplace(handle, std::move(object));
    return handle;
  }

  static std::shared_ptr<Object> at(const Handle* handle) {
    const std::shared_lock lock(table().mutex);
    const auto found = table().objects.find(handle);
    require(found != table().objects.end(), kUnknown);
    return found->second;
  }

  static std::shared_ptr<Object> take(const Handle* handle) {
    const std::lock_guard lock(table().mutex);
    auto node = table().objects.extract(handle);
    require(!node.empty(), kUnknown);
    return std::move(node.mapped());
  }

 private:
  static constexpr const char* kUnknown = "a handle is NULL, destroyed or of another kind";

  struct Table {
    SharedMutex mutex;
    std::unordered_map<const Handle*, std::shared_ptr<Object>> objects;
  };

  // Never destroyed, because the program's destructors still make calls.
  static Table& table() {
    static auto* const only = new Table;
    return *only;
  }
};

}  // namespace hostfence::capi
