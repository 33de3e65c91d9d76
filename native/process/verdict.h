#pragma once

#include <cstdint>
#include <string>

// The verdict decides the exit code for every front door: ggml, the C library and Node. Counting
// allocates nothing and makes no system call, so it works whatever else has failed.
namespace hostfence {

inline constexpr int kExitUsage = 2;
inline constexpr int kExitFinding = 66;
inline constexpr int kExitNothingChecked = 69;

}  // namespace hostfence

namespace hostfence::verdict {

enum class Charge : uint8_t { Finding, Dropped };

// Makes `lastLook` run when the process exits. After every destructor the exit code becomes 66 if a
// finding is counted, or else 69 if a dropped call is counted and the program itself gave 0.
void decideAtExit(void (*lastLook)());
// A forked child starts with none.
void count(Charge charge, int64_t change) noexcept;
// Ends the process for a finding.
[[noreturn]] void stop(bool aborts) noexcept;

// `hostfence run` learns of findings from the reports that its processes save, and saving can fail.
// So its folder also has a ledger: a small file that each process maps while it still can, and in
// which it counts what it has not saved yet. src/run/ledger.ts reads it.
//
// Returns whether the ledger of that folder is mapped. A process has at most one.
bool joinRun(const std::string& folder);
// Does nothing without a ledger.
void countUnsaved(Charge charge, int64_t change) noexcept;

}  // namespace hostfence::verdict
