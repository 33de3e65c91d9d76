#include "device/shared_library.h"

#include <dlfcn.h>
#include <link.h>

#include "device/error.h"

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
    handle_ = dlopen(candidate.c_str(), RTLD_NOW | RTLD_LOCAL);
    if (handle_) {
      link_map* loaded = nullptr;
      dlinfo(handle_, RTLD_DI_LINKMAP, static_cast<void*>(&loaded));
      path_ = loaded->l_name;
      return;
    }
    // A library that is there but will not load is the cause that the user needs to hear.
    const std::string reason = dlerror();
    if (!reason.starts_with(candidate + ": cannot open")) throw loadError(candidate, reason);
    tried += (tried.empty() ? "" : ", ") + candidate;
  }
  throw DeviceError("cannot find " + tried, DeviceError::Kind::Absent);
}

void* SharedLibrary::symbol(const std::string& name) const {
  if (void* address = dlsym(handle_, name.c_str())) return address;
  throw DeviceError(path_ + " has no " + name, DeviceError::Kind::Absent);
}

}  // namespace hostfence
