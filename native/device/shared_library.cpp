#include "device/shared_library.h"

#include "device/error.h"
#include "platform/libraries.h"

namespace hostfence {
namespace {

DeviceError loadError(const std::string& candidate, const std::string& reason) {
  std::string message = "cannot load " + candidate + ": " + reason;
  if (reason.find("libstdc++") != std::string::npos) {
    message +=
        ". This process already has an older C++ runtime; start it with LD_PRELOAD naming the "
        "libstdc++.so.6 that came with that library";
  }
  return DeviceError(message, DeviceError::Kind::Absent);
}

}  // namespace

SharedLibrary::SharedLibrary(const std::vector<std::string>& candidates) {
  std::string tried;
  for (const std::string& candidate : candidates) {
    const Loading loading = loadLibrary(candidate);
    handle_ = loading.handle;
    path_ = loading.path;
    if (handle_) return;
    // A library that is there but will not load is the cause that the user needs to hear.
    if (!loading.failure.empty()) throw loadError(candidate, loading.failure);
    tried += (tried.empty() ? "" : ", ") + candidate;
  }
  throw DeviceError("cannot find " + tried, DeviceError::Kind::Absent);
}

void* SharedLibrary::symbol(const std::string& name) const {
  if (void* address = symbolIn(handle_, name.c_str())) return address;
  throw DeviceError(path_ + " has no " + name, DeviceError::Kind::Absent);
}

}  // namespace hostfence
