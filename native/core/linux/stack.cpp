#include <cxxabi.h>
#include <dlfcn.h>
#include <unwind.h>

#include <array>
#include <cinttypes>
#include <cstdio>
#include <cstdlib>
#include <string_view>

#include "core/call.h"

namespace hostfence {
namespace {

constexpr size_t kMaxFrames = 48;

struct Walk {
  std::vector<uintptr_t> addresses;
  bool skipping;  // Until the frame that a signal interrupted.
};

_Unwind_Reason_Code visitFrame(_Unwind_Context* context, void* state) {
  Walk& walk = *static_cast<Walk*>(state);
  int interrupted = 0;
  const uintptr_t address = _Unwind_GetIPInfo(context, &interrupted);
  if (address == 0 || walk.addresses.size() == kMaxFrames) return _URC_END_OF_STACK;
  if (interrupted != 0) walk.skipping = false;
  // A return address may already belong to the next function, so step back into the call.
  if (!walk.skipping) walk.addresses.push_back(interrupted != 0 ? address : address - 1);
  return _URC_NO_REASON;
}

std::vector<uintptr_t> walkStack(bool skipHandler) {
  Walk walk{{}, skipHandler};
  walk.addresses.reserve(kMaxFrames);
  _Unwind_Backtrace(visitFrame, &walk);
  return std::move(walk.addresses);
}

std::string demangle(const char* symbol) {
  // Anything else would be read as a type: a C function named `f` would become `float`.
  if (!std::string_view(symbol).starts_with("_Z")) return symbol;
  const std::unique_ptr<char, decltype(&std::free)> name(
      abi::__cxa_demangle(symbol, nullptr, nullptr, nullptr), &std::free);
  return name ? name.get() : symbol;
}

std::string hex(uintptr_t value) {
  std::array<char, 24> text{};
  std::snprintf(text.data(), text.size(), "0x%" PRIxPTR, value);
  return text.data();
}

}  // namespace

Stack Stack::capture() {
  Stack stack;
  stack.addresses_ = walkStack(false);
  return stack;
}

Stack Stack::captureInterrupted() {
  Stack stack;
  stack.addresses_ = walkStack(true);
  return stack;
}

std::vector<std::string> Stack::describe() const {
  Dl_info self{};
  dladdr(reinterpret_cast<void*>(&walkStack), &self);

  std::vector<std::string> lines = frames_;
  for (const uintptr_t address : addresses_) {
    Dl_info found{};
    if (dladdr(reinterpret_cast<void*>(address), &found) == 0) {
      lines.push_back(hex(address));
    } else if (found.dli_fbase != self.dli_fbase) {
      const std::string path = found.dli_fname;
      const std::string place = path.substr(path.rfind('/') + 1) + "+" +
                                hex(address - reinterpret_cast<uintptr_t>(found.dli_fbase));
      lines.push_back(found.dli_sname ? demangle(found.dli_sname) + " (" + place + ")" : place);
    }
  }
  return lines;
}

}  // namespace hostfence
