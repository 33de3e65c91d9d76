#include <new>

#include "addon/glue.h"
#include "device/device.h"

namespace hostfence::addon {

Napi::Error errorFrom(Napi::Env env, const std::exception& error) {
  Napi::Error result = Napi::Error::New(env, error.what());
  if (dynamic_cast<const std::invalid_argument*>(&error)) result.Set("code", "usage");
  if (dynamic_cast<const std::bad_alloc*>(&error)) result.Set("code", "memory");
  if (dynamic_cast<const DeviceError*>(&error)) result.Set("code", "device");
  return result;
}

namespace {

Napi::Object initialize(Napi::Env /*env*/, Napi::Object exports) {
  define(exports, "release", [](const Napi::CallbackInfo& info) {
    info[0].As<Napi::External<Handle>>().Data()->object.reset();
  });
  exportOptions(exports);
  exportSanitizer(exports);
  exportDevice(exports);
  return exports;
}

}  // namespace

NODE_API_MODULE(hostfence, initialize)

}  // namespace hostfence::addon
