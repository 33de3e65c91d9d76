#include <cstdlib>
#include <new>

#include "addon/glue.h"
#include "device/device.h"

namespace hostfence::addon {
namespace {

const char* kindName(DeviceError::Kind kind) {
  switch (kind) {
    case DeviceError::Kind::Failed: return "device";
    case DeviceError::Kind::Absent: return "absent";
    case DeviceError::Kind::OutOfMemory: return "memory";
    case DeviceError::Kind::TimedOut: return "timeout";
  }
  std::abort();
}

}  // namespace

Napi::Error errorFrom(Napi::Env env, const std::exception& error) {
  Napi::Error result = Napi::Error::New(env, error.what());
  if (dynamic_cast<const std::invalid_argument*>(&error)) result.Set("kind", "usage");
  if (dynamic_cast<const std::bad_alloc*>(&error)) result.Set("kind", "memory");
  if (const auto* failure = dynamic_cast<const DeviceError*>(&error)) {
    result.Set("kind", kindName(failure->kind()));
    if (failure->call()) {
      result.Set("call", failure->call());
      result.Set("code", static_cast<double>(failure->code()));
    }
  }
  return result;
}

namespace {

Napi::Object initialize(Napi::Env /*env*/, Napi::Object exports) {
  define(exports, "release",
         [](const Info& info) { info[0].As<Napi::External<Handle>>().Data()->object.reset(); });
  exportSystem(exports);
  exportOptions(exports);
  exportSanitizer(exports);
  exportReplay(exports);
  exportDevice(exports);
  exportLaunches(exports);
  return exports;
}

}  // namespace

NODE_API_MODULE(hostfence, initialize)

}  // namespace hostfence::addon
