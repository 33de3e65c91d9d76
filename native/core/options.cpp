#include "core/options.h"

#include <array>
#include <charconv>
#include <cstdlib>
#include <initializer_list>
#include <stdexcept>

#include "base/text.h"
#include "platform/process.h"

namespace hostfence {
namespace {

using Text = std::string_view;

// Thrown by an option's parser. setOption knows the key and the values to name.
struct BadValue : std::exception {};

std::optional<bool> toSwitch(Text text) {
  const std::string value = lowered(trimmed(text));
  if (value == "1" || value == "true" || value == "on") return true;
  if (value == "0" || value == "false" || value == "off" || value.empty()) return false;
  return std::nullopt;
}

bool parseSwitch(Text text) {
  const std::optional<bool> value = toSwitch(text);
  if (!value) throw BadValue();
  return *value;
}

uint64_t parseNumber(Text text, uint64_t least, uint64_t most) {
  uint64_t value = 0;
  const char* end = std::to_address(text.end());
  const auto parsed = std::from_chars(std::to_address(text.begin()), end, value);
  if (parsed.ec != std::errc() || parsed.ptr != end || value < least || value > most) {
    throw BadValue();
  }
  return value;
}

uint64_t parseBytes(Text text) {
  constexpr uint64_t kMost = (uint64_t{1} << 53) - 1;  // JavaScript must hold it exactly.
  const size_t unit = text.empty() ? Text::npos : Text("kmg").find(lowered(text).back());
  if (unit == Text::npos) return parseNumber(text, 0, kMost);
  const size_t shift = 10 * (unit + 1);
  return parseNumber(text.substr(0, text.size() - 1), 0, kMost >> shift) << shift;
}

template <typename Enum>
Enum parseChoice(Text text, std::initializer_list<Enum> choices) {
  for (const Enum choice : choices) {
    if (lowered(text) == nameOf(choice)) return choice;
  }
  throw BadValue();
}

Timing parseTiming(Text text) {
  constexpr Text kRandom = "random:";
  const std::string value = lowered(text);
  if (value == "late") return {Timing::Kind::Late};
  if (value == "threaded") return {Timing::Kind::Threaded};
  if (!value.starts_with(kRandom)) throw BadValue();
  return {Timing::Kind::Random, parseNumber(text.substr(kRandom.size()), 0, ~uint64_t{0})};
}

constexpr auto kTable = std::to_array<OptionSpec>({
    {"sanitize", "0 or 1", "", "Turns checking on or off, whatever SANITIZE says.",
     [](Options& o, Text v) { o.sanitize = parseSwitch(v); }},
    {"keep_going", "0 or 1", "0", "Counts findings and carries on. The exit code is still 66.",
     [](Options& o, Text v) { o.keepGoing = parseSwitch(v); }},
    {"abort_on_error", "0 or 1", "0", "Stops with SIGABRT, for a debugger or a core file.",
     [](Options& o, Text v) { o.abortOnError = parseSwitch(v); }},
    {"guard", "trap, compare or none", "trap", "The strongest guard to use on raw accesses.",
     [](Options& o, Text v) {
       o.guard = parseChoice(v, {GuardKind::Trap, GuardKind::Compare, GuardKind::None});
     }},
    {"compare_limit", "bytes, with optional K, M or G", "256M",
     "The most that the compare guard copies. It hashes the rest.",
     [](Options& o, Text v) { o.compareLimit = parseBytes(v); }},
    {"check_llama_clears", "0 or 1", "0",
     "Turns off the built-in suppression of the clear in llama.cpp's warm-up.",
     [](Options& o, Text v) { o.checkLlamaClears = parseSwitch(v); }},
    {"virtual_igpu", "0 or 1", "0", "Adds the virtual GPU to a ggml program.",
     [](Options& o, Text v) { o.virtualIgpu = parseSwitch(v); }},
    {"profile", "hip-apu, cuda or vulkan", "",
     "Adds it too, and makes it follow that backend's rules. A later virtual_kind still counts.",
     [](Options& o, Text v) {
       o.profile = parseChoice(v, {Profile::HipApu, Profile::Cuda, Profile::Vulkan});
       o.virtualIgpu = true;
       o.virtualKind =
           o.profile == Profile::HipApu ? VirtualKind::Integrated : VirtualKind::Discrete;
     }},
    {"virtual_kind", "integrated, refusing or discrete", "integrated",
     "What it is there. A refusing one is integrated, and turns down host buffers.",
     [](Options& o, Text v) {
       o.virtualKind =
           parseChoice(v, {VirtualKind::Integrated, VirtualKind::Refusing, VirtualKind::Discrete});
     }},
    {"virtual_count", "1 to 8", "1", "How many devices it, or a virtual runtime, shows.",
     [](Options& o, Text v) { o.virtualCount = parseNumber(v, 1, kMostVirtualDevices); }},
    {"virtual_copies", "source or target", "source",
     "With no profile, whether an asynchronous copy runs on its source's stream or its target's.",
     [](Options& o, Text v) {
       o.virtualCopies = parseChoice(v, {VirtualCopies::Source, VirtualCopies::Target});
     }},
    {"virtual_cuda", "0 or 1", "0", "Makes run and env give a program the virtual CUDA runtime.",
     [](Options& o, Text v) { o.virtualCuda = parseSwitch(v); }},
    {"virtual_hip", "0 or 1", "0", "Makes them give it the virtual HIP runtime.",
     [](Options& o, Text v) { o.virtualHip = parseSwitch(v); }},
    {"check_runtime", "0 or 1", "0", "Makes them follow the program's own CUDA or HIP runtime.",
     [](Options& o, Text v) { o.checkRuntime = parseSwitch(v); }},
    {"integrated", "0 or 1", "0", "A virtual runtime's GPUs say that they are integrated.",
     [](Options& o, Text v) { o.integrated = parseSwitch(v); }},
    {"guess_extents", "0 or 1", "0",
     "Takes a kernel's pointer as the rest of its allocation, and not as one byte.",
     [](Options& o, Text v) { o.guessExtents = parseSwitch(v); }},
    {"guess_writes", "0 or 1", "0",
     "Takes a kernel's pointer as written unless it is known to be only read.",
     [](Options& o, Text v) { o.guessWrites = parseSwitch(v); }},
    {"run_operators", "0 or 1", "1",
     "On a virtual runtime, runs PyTorch's operators with its CPU kernels.",
     [](Options& o, Text v) { o.runOperators = parseSwitch(v); }},
    {"kernel_log", "a file", "",
     "Where a virtual runtime lists what each kernel would have read of host memory.",
     [](Options& o, Text v) { o.kernelLog = v; }},
    {"virtual_carve_out", "bytes, with optional K, M or G", "",
     "The memory of a virtual runtime's device, or of one that is opened from TypeScript.",
     [](Options& o, Text v) { o.virtualCarveOut = parseBytes(v); }},
    {"virtual_host_memory", "bytes, with optional K, M or G", "",
     "What its host has for pinned and managed memory.",
     [](Options& o, Text v) { o.virtualHostMemory = parseBytes(v); }},
    {"timing", "late, threaded or random:SEED", "late", "When the virtual device runs work.",
     [](Options& o, Text v) { o.timing = parseTiming(v); }},
    {"thread_patience_ms", "0 to 3600000", "2000",
     "How long a virtual device holds one thread's wait while another thread is busy.",
     [](Options& o, Text v) {
       o.threadPatience = std::chrono::milliseconds(parseNumber(v, 0, 3'600'000));
     }},
    {"inputs", "direct, copy, sync or ring", "",
     "The input policy. Unset, a scheduler chooses, and any other program has direct.",
     [](Options& o, Text v) {
       o.inputs = parseChoice(v, {Inputs::Direct, Inputs::Copy, Inputs::Sync, Inputs::Ring});
     }},
    {"ring_depth", "1 to 64", "2", "Slots in a ring.",
     [](Options& o, Text v) { o.ringDepth = parseNumber(v, 1, 64); }},
    {"ring_cap", "bytes, with optional K, M or G", "256M",
     "The most that rings add for one scheduler, ggml backend, runtime or C ring. At the cap they "
     "wait.",
     [](Options& o, Text v) { o.ringCap = parseBytes(v); }},
    {"stage_mappings", "0 or 1", "",
     "Sends a CUDA or HIP program's uploads from file mappings through pinned slots. Unset, the "
     "ring does.",
     [](Options& o, Text v) { o.stageMappings = parseSwitch(v); }},
    {"allocation", "device, overflow or managed", "",
     "Where the loader and the scheduler allocate. Unset, it is overflow on an integrated GPU. A "
     "CUDA or HIP program overflows only if it is set.",
     [](Options& o, Text v) {
       o.allocation = parseChoice(
           v, {AllocationPolicy::Device, AllocationPolicy::Overflow, AllocationPolicy::Managed});
     }},
    {"host_compute", "0 or 1", "0",
     "Computes on pinned memory: a scheduler on a discrete GPU, or ggml on an integrated CUDA or "
     "HIP one. In ggml it implies the ring.",
     [](Options& o, Text v) { o.hostCompute = parseSwitch(v); }},
    {"protect", "0 or 1", "0",
     "Stops a ggml program that cannot be attached to, logs each device, and implies the ring.",
     [](Options& o, Text v) { o.protect = parseSwitch(v); }},
    {"wait_timeout_ms", "1 to 86400000", "60000",
     "How long a wait for a GPU, or a device of your own, may take.",
     [](Options& o, Text v) { o.waitTimeoutMs = parseNumber(v, 1, 86'400'000); }},
    {"hip_library", "a file", "", "The libamdhip64 to load, instead of searching for one.",
     [](Options& o, Text v) { o.hipLibrary = v; }},
    {"cuda_library", "a file", "", "The libcuda to load, instead of searching for one.",
     [](Options& o, Text v) { o.cudaLibrary = v; }},
    {"cache_dir", "a folder", "",
     "Where compiled kernels are kept. Unset, it is hostfence in the user's cache folder.",
     [](Options& o, Text v) { o.cacheDir = v; }},
    {"report", "a file", "",
     "Where to write the JSON report. A further process adds its id to the name.",
     [](Options& o, Text v) { o.report = v; }},
    {"trace", "a file", "", "Where to write a trace. A further process adds its id to the name.",
     [](Options& o, Text v) { o.trace = v; }},
    {"suppressions", "a file", "", "The findings to pass over.",
     [](Options& o, Text v) { o.suppressions = v; }},
    {"report_dir", "a folder", "", "Where each process writes a report. Set by hostfence run.",
     [](Options& o, Text v) { o.reportDir = v; }},
    {"journal", "a file", "",
     "An existing file that takes findings in place of standard error. Set under pytest.",
     [](Options& o, Text v) { o.journal = v; }},
});

// Takes one value, and the colon after it, off the front of `rest`.
Text takeValue(Text key, Text& rest) {
  if (rest.starts_with('"') || rest.starts_with('\'')) {
    const size_t close = rest.find(rest.front(), 1);
    if (close == Text::npos) throw std::invalid_argument("unclosed quote in " + std::string(key));
    const Text value = rest.substr(1, close - 1);
    rest.remove_prefix(close + 1);
    return value;
  }
  // The colon in `random:SEED` belongs to the value.
  size_t end = rest.find(':');
  if (key == "timing" && end != Text::npos && lowered(rest.substr(0, end)) == "random") {
    end = rest.find(':', end + 1);
  }
  // No key starts with a slash, so the colon of a drive belongs to its path.
  while (end != Text::npos && rest.find_first_of("/\\", end) == end + 1)
    end = rest.find(':', end + 1);
  const Text value = rest.substr(0, end);
  rest.remove_prefix(value.size());
  return trimmed(value);
}

void applySwitch(Options& options, Text name, const std::optional<std::string>& text) {
  if (!text) return;
  if (const std::optional<bool> on = toSwitch(*text)) {
    options.sanitize = *on || options.sanitize.value_or(false);
  } else {
    options.notice = std::string(name) + "=" + *text +
                     " is not a value that hostfence knows, so checking is off (1 turns it on)";
  }
}

}  // namespace

std::span<const OptionSpec> optionTable() { return kTable; }

Environment Environment::ofProcess() {
  return {environmentVariable("SANITIZE"), environmentVariable("GGML_SCHED_SANITIZE"),
          environmentVariable("HOSTFENCE_OPTIONS")};
}

void setOption(Options& options, Text key, Text value) {
  std::string known;
  for (const OptionSpec& spec : kTable) {
    known += (known.empty() ? "" : ", ") + std::string(spec.key);
    if (key != spec.key) continue;
    try {
      spec.apply(options, value);
      return;
    } catch (const BadValue&) {
      throw std::invalid_argument(std::string(key) + " must be " + spec.values + ", not '" +
                                  std::string(value) + "'");
    }
  }
  throw std::invalid_argument("unknown option '" + std::string(key) + "'; the options are " +
                              known);
}

void setOptions(Options& options, Text rest) {
  while (!(rest = trimmed(rest)).empty()) {
    if (rest.front() == ':') {
      rest.remove_prefix(1);
      continue;
    }
    const size_t equals = rest.find_first_of("=:");
    const std::string key = lowered(trimmed(rest.substr(0, equals)));
    if (equals == Text::npos || rest[equals] != '=') {
      throw std::invalid_argument("expected key=value, not '" + key + "'");
    }
    rest = trimmed(rest.substr(equals + 1));
    setOption(options, key, takeValue(key, rest));
  }
}

Options parseOptions(const Environment& environment) {
  Options options;
  for (const OptionSpec& spec : kTable) {
    if (*spec.fallback != '\0') spec.apply(options, spec.fallback);
  }
  applySwitch(options, "SANITIZE", environment.sanitize);
  applySwitch(options, "GGML_SCHED_SANITIZE", environment.sanitizeAlias);
  try {
    setOptions(options, environment.options.value_or(""));
  } catch (const std::invalid_argument& error) {
    throw std::invalid_argument(std::string("HOSTFENCE_OPTIONS: ") + error.what());
  }
  if (options.sanitize.value_or(false)) options.notice.clear();
  return options;
}

const char* nameOf(Inputs inputs) {
  switch (inputs) {
    case Inputs::Direct: return "direct";
    case Inputs::Copy: return "copy";
    case Inputs::Sync: return "sync";
    case Inputs::Ring: return "ring";
  }
  std::abort();
}

const char* nameOf(AllocationPolicy policy) {
  switch (policy) {
    case AllocationPolicy::Device: return "device";
    case AllocationPolicy::Overflow: return "overflow";
    case AllocationPolicy::Managed: return "managed";
  }
  std::abort();
}

const char* nameOf(VirtualKind kind) {
  switch (kind) {
    case VirtualKind::Integrated: return "integrated";
    case VirtualKind::Refusing: return "refusing";
    case VirtualKind::Discrete: return "discrete";
  }
  std::abort();
}

const char* nameOf(VirtualCopies copies) {
  return copies == VirtualCopies::Source ? "source" : "target";
}

const char* nameOf(Profile profile) {
  switch (profile) {
    case Profile::HipApu: return "hip-apu";
    case Profile::Cuda: return "cuda";
    case Profile::Vulkan: return "vulkan";
  }
  std::abort();
}

std::string nameOf(Timing timing) {
  switch (timing.kind) {
    case Timing::Kind::Late: return "late";
    case Timing::Kind::Threaded: return "threaded";
    case Timing::Kind::Random: return "random:" + std::to_string(timing.seed);
  }
  std::abort();
}

}  // namespace hostfence
