#include "addon/glue.h"
#include "base/json.h"

namespace hostfence::addon {
namespace {

std::optional<std::string> optionalString(Napi::Value value) {
  return value.IsUndefined() ? std::nullopt : std::optional(toString(value));
}

// Not getenv: a worker thread's process.env is a copy of its own.
Environment environmentOf(Napi::Env env) {
  const auto process = env.Global().Get("process").As<Napi::Object>();
  const auto variables = process.Get("env").As<Napi::Object>();
  return {optionalString(variables.Get("SANITIZE")),
          optionalString(variables.Get("GGML_SCHED_SANITIZE")),
          optionalString(variables.Get("HOSTFENCE_OPTIONS"))};
}

std::string resolveOptions(const Info& info) {
  const Options options = optionsWith(info[0]);
  json::Object result;
  if (options.sanitize) result.flag("sanitize", *options.sanitize);
  if (options.inputs) result.text("inputs", nameOf(*options.inputs));
  if (options.allocation) result.text("allocation", nameOf(*options.allocation));
  if (options.virtualCarveOut) result.number("virtualCarveOut", *options.virtualCarveOut);
  if (options.virtualHostMemory) result.number("virtualHostMemory", *options.virtualHostMemory);
  return result.flag("keepGoing", options.keepGoing)
      .flag("abortOnError", options.abortOnError)
      .flag("virtualIgpu", options.virtualIgpu)
      .flag("virtualCuda", options.virtualCuda)
      .flag("virtualHip", options.virtualHip)
      .flag("checkRuntime", options.checkRuntime)
      .flag("integrated", options.integrated)
      .text("kernelLog", options.kernelLog)
      .flag("hostCompute", options.hostCompute)
      .text("hipLibrary", options.hipLibrary)
      .text("cudaLibrary", options.cudaLibrary)
      .text("cacheDir", options.cacheDir)
      .text("guard", nameOf(options.guard))
      .text("timing", nameOf(options.timing))
      .number("ringDepth", options.ringDepth)
      .number("ringCap", options.ringCap)
      .number("waitTimeoutMs", options.waitTimeoutMs)
      .text("report", options.report)
      .text("reportDir", options.reportDir)
      .text("trace", options.trace)
      .text("suppressions", options.suppressions)
      .text("notice", options.notice)
      .str();
}

std::string describeOptions(const Info& /*info*/) {
  std::vector<std::string> rows;
  for (const OptionSpec& spec : optionTable()) {
    rows.push_back(json::Object()
                       .text("key", spec.key)
                       .text("values", spec.values)
                       .text("fallback", spec.fallback)
                       .text("help", spec.help)
                       .str());
  }
  return json::array(rows);
}

}  // namespace

Options optionsWith(Napi::Value overrides) {
  Options options = parseOptions(environmentOf(overrides.Env()));
  const auto object = overrides.As<Napi::Object>();
  for (const std::string& key : toVector(object.GetPropertyNames(), toString)) {
    const Napi::Value value = object.Get(key);
    if (!value.IsUndefined()) setOption(options, key, value.ToString().Utf8Value());
  }
  return options;
}

void exportOptions(Napi::Object exports) {
  define(exports, "resolveOptions", resolveOptions);
  define(exports, "describeOptions", describeOptions);
}

}  // namespace hostfence::addon
