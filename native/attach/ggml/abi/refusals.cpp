#include "attach/ggml/abi/refusals.h"

#include <string_view>

#include "attach/ggml/abi/api.h"

namespace hostfence::ggml {
namespace {

std::string throughRuntime(const Options& options) {
  if (options.virtualCuda || options.virtualHip || options.checkRuntime)
    return "only its calls to the runtime are followed";
  return "check its CUDA or HIP build with --virtual-cuda, --virtual-hip or --check-runtime";
}

// Until it took up release numbers in September 2025, ggml had none, or 0.0 and a count of commits.
bool isTooOld(const char* version) {
  return !version || std::string_view(version).starts_with("0.0.");
}

}  // namespace

std::string describeUnknown(Copy copy, const std::string& difference, const Options& options) {
  // Only that fork has this type of quantization. It left ggml before ggml had devices.
  if (findSymbol(copy, "quantize_iq4_k") && !findSymbol(copy, "ggml_backend_buft_get_device"))
    return std::string("it has the ggml of ik_llama.cpp, which no hostfence can follow; ") +
           throughRuntime(options);

  const auto versionOf = Symbols(copy).get<const char*()>("ggml_version");
  const char* version = versionOf ? versionOf() : nullptr;
  const std::string subject = std::string("its ggml") + (version ? std::string(" ") + version : "");
  if (!isTooOld(version)) {
    return subject + " has a layout that hostfence does not know (" + difference +
           "); use a build with ggml 0.9.1 to 0.29, or a newer hostfence";
  }
  return subject + " is older than 0.9.1 (" + difference + "); " +
         (globalSymbol("Py_IsInitialized") ? "upgrade the Python package that brings it, such as "
                                             "llama-cpp-python to 0.3.17 or later"
                                           : "update it; until then, " + throughRuntime(options));
}

std::string describeStatic(const Options& options) {
  if (executableHas("github.com/ollama/ollama"))
    return std::string("Ollama has ggml inside its Go program; ") + throughRuntime(options);
  return "it links ggml statically; link hostfence::ggml into it, or build it with "
         "-DBUILD_SHARED_LIBS=ON";
}

}  // namespace hostfence::ggml
