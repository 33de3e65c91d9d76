// What src/platform/windows needs, and Node lacks.
#include "addon/glue.h"
#include "base/json.h"
#include "platform/windows/addon/job.h"
#include "platform/windows/addon/readings.h"
#include "platform/windows/image.h"

// This header needs windows.h before it.
#include <delayimp.h>

namespace hostfence::addon {
namespace {

// Node's functions are in the executable, which need not be named node.exe.
FARPROC WINAPI findNode(unsigned event, DelayLoadInfo* /*library*/) {
  if (event != dliNotePreLoadLibrary) return nullptr;
  return reinterpret_cast<FARPROC>(GetModuleHandleW(nullptr));
}

std::string shortPathOf(const Info& info) {
  const std::wstring path = toSystemPath(toString(info[0]));
  return toUtf8(textFrom(
      [&](wchar_t* text, DWORD room) { return GetShortPathNameW(path.c_str(), text, room); }));
}

std::string processesIn(const Info& info) {
  std::vector<std::string> ids;
  for (const uint64_t id : unwrap<Job>(info[0])->processes()) ids.push_back(std::to_string(id));
  return json::array(ids);
}

}  // namespace

void exportSystem(Napi::Object exports) {
  Image::pinOwn();  // The fault handler must outlive a worker thread that loaded the addon.
  define(exports, "readMemoryStatus", [](const Info&) { return readMemoryStatus(); });
  define(exports, "readRegisteredAdapters", [](const Info&) { return readRegisteredAdapters(); });
  define(exports, "readDxgiAdapters", [](const Info&) { return readDxgiAdapters(); });
  define(exports, "shortPathOf", shortPathOf);
  define(exports, "addressOf", [](const Info& info) {
    return static_cast<double>(reinterpret_cast<uintptr_t>(info[0].As<Napi::Uint8Array>().Data()));
  });
  define(exports, "createJob", [](const Info& info) {
    return wrap(info.Env(), std::make_shared<Job>(toCount(info[0])));
  });
  define(exports, "processesIn", processesIn);
  define(exports, "endJob", [](const Info& info) { unwrap<Job>(info[0])->end(); });
}

}  // namespace hostfence::addon

// NOLINTNEXTLINE(bugprone-reserved-identifier): the loader of delayed imports knows this name.
PfnDliHook __pfnDliNotifyHook2 = hostfence::addon::findNode;
