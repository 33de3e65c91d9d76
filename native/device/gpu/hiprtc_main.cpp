// hostfence_hiprtc LIBRARY SOURCE OUTPUT FLAGS...
//
// hiprtc aborts its process on some inputs, so it gets one of its own.

#include <fstream>
#include <iostream>
#include <iterator>
#include <string>
#include <vector>

#include "device/gpu/hip_api.h"
#include "device/gpu/runtime.h"
#include "device/shared_library.h"

namespace hostfence::gpu::hip {
namespace {

class Compiler {
 public:
  explicit Compiler(const std::string& path) : library_({path}) {}

  std::string compile(const std::string& source, std::vector<const char*> flags) {
    RtcProgram program = nullptr;
    check(hiprtcCreateProgram_, &program, source.c_str(), "kernels.hip", 0, nullptr, nullptr);
    try {
      check(hiprtcCompileProgram_, program, static_cast<int>(flags.size()), flags.data());
    } catch (const DeviceError&) {
      std::cerr << fetch(hiprtcGetProgramLogSize_, hiprtcGetProgramLog_, program).c_str() << '\n';
      throw;
    }
    return fetch(hiprtcGetCodeSize_, hiprtcGetCode_, program);
  }

 private:
  template <typename Entry, typename... Arguments>
  static void check(const Entry& entry, Arguments... arguments) {
    const int code = entry.function(arguments...);
    if (code != kSuccess)
      throw DeviceError(entry.name + (" failed with code " + std::to_string(code)));
  }

  static std::string fetch(EntryPoint<RtcProgram, size_t*> getSize,
                           EntryPoint<RtcProgram, char*> get, RtcProgram program) {
    size_t size = 0;
    check(getSize, program, &size);
    std::string bytes(size, '\0');
    check(get, program, bytes.data());
    return bytes;
  }

  const SharedLibrary library_;
  HOSTFENCE_HIPRTC_FUNCTIONS(HOSTFENCE_ENTRY_POINT)
};

}  // namespace
}  // namespace hostfence::gpu::hip

int main(int argc, char** argv) try {
  if (argc < 4)
    throw std::invalid_argument("usage: hostfence_hiprtc LIBRARY SOURCE OUTPUT FLAGS...");
  std::ifstream input(argv[2]);
  const std::string source(std::istreambuf_iterator<char>(input), {});
  const std::string code =
      hostfence::gpu::hip::Compiler(argv[1]).compile(source, {argv + 4, argv + argc});
  std::ofstream output(argv[3], std::ios::binary);
  if (!(output << code).flush()) throw std::runtime_error(std::string("cannot write ") + argv[3]);
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
