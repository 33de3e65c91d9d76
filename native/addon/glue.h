#pragma once

#include <napi.h>

#include <cstdint>
#include <memory>
#include <string>
#include <utility>

#include "core/options.h"
#include "device/device.h"

namespace hostfence::addon {

using Info = Napi::CallbackInfo;

// Each operating system has its own, in its folder of native/platform.
void exportSystem(Napi::Object exports);
void exportOptions(Napi::Object exports);
void exportSanitizer(Napi::Object exports);
void exportReplay(Napi::Object exports);
void exportDevice(Napi::Object exports);
void exportLaunches(Napi::Object exports);

// Throws unless `size` bytes at the location lie within its memory.
Location toLocation(Napi::Value value, uint64_t size);

// The process's options, with an object of option texts on top.
Options optionsWith(Napi::Value overrides);

// An error whose `kind` tells src/addon.ts which named error to throw.
Napi::Error errorFrom(Napi::Env env, const std::exception& error);

// Exports a function, and keeps every C++ exception on this side of it.
template <typename Function>
void define(Napi::Object exports, const char* name, Function function) {
  const auto guarded = [function](const Info& info) -> Napi::Value {
    try {
      if constexpr (std::is_void_v<decltype(function(info))>) {
        function(info);
        return info.Env().Undefined();
      } else {
        return Napi::Value::From(info.Env(), function(info));
      }
    } catch (const Napi::Error&) {
      throw;
    } catch (const std::exception& error) {
      throw errorFrom(info.Env(), error);
    }
  };
  exports.Set(name, Napi::Function::New(exports.Env(), guarded, name));
}

// JavaScript holds native objects by opaque handles. `release` empties one ahead of the collector.
struct Handle {
  std::shared_ptr<void> object;
  const std::type_info* type;

  template <typename T>
  const std::shared_ptr<void>& objectOf() const {
    if (*type != typeid(T) || !object)
      throw std::invalid_argument("a released or mistyped native handle");
    return object;
  }
};

inline const Handle& handleIn(Napi::Value value) {
  return *value.As<Napi::External<Handle>>().Data();
}

template <typename T>
Napi::Value wrap(Napi::Env env, std::shared_ptr<T> object) {
  return Napi::External<Handle>::New(env, new Handle{std::move(object), &typeid(T)},
                                     [](Napi::Env, Handle* handle) { delete handle; });
}

template <typename T>
std::shared_ptr<T> unwrap(Napi::Value value) {
  return std::static_pointer_cast<T>(handleIn(value).objectOf<T>());
}

inline uint64_t toCount(Napi::Value value) {
  const int64_t count = value.As<Napi::Number>().Int64Value();
  if (count < 0) throw std::invalid_argument("a negative size or offset");
  return static_cast<uint64_t>(count);
}

inline std::string toString(Napi::Value value) { return value.As<Napi::String>().Utf8Value(); }

template <typename Convert>
auto toVector(Napi::Value value, Convert convert) {
  const auto array = value.As<Napi::Array>();
  std::vector<decltype(convert(value))> result;
  result.reserve(array.Length());
  for (uint32_t i = 0; i < array.Length(); ++i) result.push_back(convert(array.Get(i)));
  return result;
}

}  // namespace hostfence::addon
