#pragma once

#include <array>
#include <atomic>
#include <map>
#include <string>
#include <vector>

#include "base/json.h"
#include "platform/fork.h"

namespace hostfence::runtime {

// The reasons for which the ring does not stage an upload.
enum class Unstaged : uint8_t { InGraph, DeviceWrites, NoSlot, ThreeDimensions, HostFunction };

// The counts that tell a user how much a clean run is worth. Thread-safe.
struct Tally {
  std::atomic<uint64_t> kernels{0};
  std::atomic<uint64_t> kernelsThatMayHidePointers{0};
  std::atomic<uint64_t> hostFunctionsRunForIdleHost{0};
  std::atomic<uint64_t> uploadsInRing{0};
  std::atomic<uint64_t> mappedBytesStaged{0};
  // A virtual runtime counts these also while it stands in for a real one, and has no report.
  static inline constinit std::atomic<uint64_t> mappedBytesUnstaged{0};
  std::atomic<uint64_t> overflows{0};
  std::atomic<uint64_t> overflowsRefused{0};
  std::atomic<uint64_t> peakOverflowBytes{0};
  std::atomic<uint64_t> operatorsRun{0};
  std::atomic<uint64_t> operatorsOnlyDeclared{0};
  std::array<std::atomic<uint64_t>, 5> unstaged{};
  mutable Mutex mutex;
  std::map<std::string, uint64_t> skipped;  // The mutex is for this map alone.

  void count(Unstaged reason) { ++unstaged[static_cast<size_t>(reason)]; }

  void noteSkipped(const std::string& kernel) {
    const std::lock_guard lock(mutex);
    ++skipped[kernel];
  }

  json::Object toJson(const char* name, bool isVirtual) const {
    constexpr auto kReasons = std::to_array<std::array<const char*, 2>>({
        {"in-graph", "a graph replays its uploads from fixed addresses, so the host waited"},
        {"device-writes", "pending work may write the source, so the host waited"},
        {"no-slot", "no slot could be had within ring_cap, so the host waited"},
        {"three-dimensions", "the copy has three dimensions, so the host waited"},
        {"host-function", "a host function was pending, so the upload was left unprotected"},
    });
    std::vector<std::string> fallbacks;
    for (size_t i = 0; i < kReasons.size(); ++i) {
      if (unstaged[i] == 0) continue;
      json::Object fallback;
      fallback.text("reason", kReasons[i][0]).number("count", unstaged[i]);
      fallbacks.push_back(fallback.text("explanation", kReasons[i][1]).str());
    }
    std::vector<std::string> names;
    const std::lock_guard lock(mutex);
    names.reserve(skipped.size());
    for (const auto& [kernel, launches] : skipped)
      names.push_back(json::Object().text("name", kernel).number("count", launches).str());
    return json::Object()
        .text("name", name)
        .flag("virtual", isVirtual)
        .number("kernels", kernels)
        .nested("skippedKernels", json::array(names))
        .number("operatorsRun", operatorsRun)
        .number("operatorsOnlyDeclared", operatorsOnlyDeclared)
        .number("kernelsThatMayHidePointers", kernelsThatMayHidePointers)
        .number("hostFunctionsRunForIdleHost", hostFunctionsRunForIdleHost)
        .number("uploadsInRing", uploadsInRing)
        .number("mappedBytesStaged", mappedBytesStaged)
        .number("mappedBytesUnstaged", mappedBytesUnstaged)
        .number("overflows", overflows)
        .number("overflowBytes", peakOverflowBytes)
        .nested("fallbacks", json::array(fallbacks));
  }
};

}  // namespace hostfence::runtime
