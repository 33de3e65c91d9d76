// A worker thread cannot set the process's exit code, and may be terminated before it has shown a
// finding. So it leaves its unclaimed findings here, where all threads meet.

#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <map>
#include <mutex>

#include "addon/glue.h"
#include "core/reporter.h"
#include "core/text.h"

namespace hostfence::addon {
namespace {

constinit std::mutex mutex;
// The text of each, or nothing once it has been shown. Never destroyed.
constinit std::map<std::string, std::string>* unclaimed = nullptr;

void failIfAnyIsLeft() {
  const std::lock_guard lock(mutex);
  if (unclaimed->empty()) return;
  for (const auto& [key, text] : *unclaimed) {
    if (!text.empty()) tell(text);
  }
  std::fflush(nullptr);
  _exit(kExitFinding);
}

}  // namespace

void exportVerdict(Napi::Object exports) {
  define(exports, "setUnclaimed", [](const Napi::CallbackInfo& info) {
    const std::lock_guard lock(mutex);
    if (!unclaimed) {
      unclaimed = new std::map<std::string, std::string>;
      std::atexit(failIfAnyIsLeft);
    }
    if (info[1].IsUndefined()) {
      unclaimed->erase(toString(info[0]));
    } else {
      (*unclaimed)[toString(info[0])] = toString(info[1]);
    }
  });
}

}  // namespace hostfence::addon
