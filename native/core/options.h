#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "core/check/finding.h"

namespace hostfence {

// When the virtual device runs its work.
struct Timing {
  enum class Kind : uint8_t { Late, Threaded, Random };

  Kind kind = Kind::Late;
  uint64_t seed = 0;
};

// How a device gets at inputs that the host writes.
enum class Inputs : uint8_t { Direct, Copy, Sync, Ring };

// Where memory for a device comes from.
enum class AllocationPolicy : uint8_t { Device, Overflow, Managed };

// The kind of GPU that a ggml program sees in the virtual device. A refusing one is integrated but
// turns down host buffers, as CUDA and HIP do under upstream's workaround.
enum class VirtualKind : uint8_t { Integrated, Refusing, Discrete };
// The stream that runs the virtual device's asynchronous copies.
enum class VirtualCopies : uint8_t { Source, Target };
// The backend of ggml's whose rules the virtual device follows.
enum class Profile : uint8_t { HipApu, Cuda, Vulkan };
inline constexpr uint64_t kMostVirtualDevices = 8;

// The table in options.cpp has each option's meaning and default.
struct Options {
  std::optional<bool> sanitize;  // Unset, the default depends on the front door.
  std::optional<Inputs> inputs;  // Unset, this default too depends on the front door.
  std::optional<AllocationPolicy> allocation;
  std::optional<bool> stageMappings;  // Unset, it is on under the ring.
  std::optional<uint64_t> virtualCarveOut;
  std::optional<uint64_t> virtualHostMemory;
  bool keepGoing = false;
  bool abortOnError = false;
  bool virtualIgpu = false;
  std::optional<Profile> profile;
  VirtualKind virtualKind = VirtualKind::Integrated;
  VirtualCopies virtualCopies = VirtualCopies::Source;
  uint64_t virtualCount = 0;
  bool virtualCuda = false;
  bool virtualHip = false;
  bool checkRuntime = false;
  bool integrated = false;
  bool guessExtents = false;
  bool guessWrites = false;
  bool runOperators = false;
  bool protect = false;
  bool checkLlamaClears = false;
  bool hostCompute = false;
  GuardKind guard = GuardKind::None;
  uint64_t compareLimit = 0;
  Timing timing;
  uint64_t ringDepth = 0;
  uint64_t ringCap = 0;
  uint64_t waitTimeoutMs = 0;
  std::chrono::milliseconds threadPatience{};
  std::string hipLibrary;
  std::string cudaLibrary;
  std::string cacheDir;
  std::string report;
  std::string reportDir;
  std::string journal;
  std::string trace;
  std::string kernelLog;
  std::string suppressions;
  // A switch that was meant for another tool, to be told to the user once.
  std::string notice;

  bool followsRuntime() const { return virtualCuda || virtualHip || checkRuntime; }
};

struct OptionSpec {
  const char* key;
  const char* values;
  const char* fallback;  // An option with no default has an empty text.
  const char* help;
  void (*apply)(Options& options, std::string_view value);
};

std::span<const OptionSpec> optionTable();

// The values of SANITIZE, GGML_SCHED_SANITIZE and HOSTFENCE_OPTIONS, where they are set.
struct Environment {
  std::optional<std::string> sanitize;
  std::optional<std::string> sanitizeAlias;
  std::optional<std::string> options;

  static Environment ofProcess();
};

// Parsing throws std::invalid_argument, with a message that names the option.
Options parseOptions(const Environment& environment);
void setOption(Options& options, std::string_view key, std::string_view value);
// Takes a list in the form of HOSTFENCE_OPTIONS.
void setOptions(Options& options, std::string_view list);

const char* nameOf(Inputs inputs);
const char* nameOf(AllocationPolicy policy);
const char* nameOf(VirtualKind kind);
const char* nameOf(VirtualCopies copies);
const char* nameOf(Profile profile);
std::string nameOf(Timing timing);

}  // namespace hostfence
