#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/check/access.h"
#include "core/check/clock.h"
#include "platform/call.h"

namespace hostfence {

enum class Kind : uint8_t {
  WriteAfterRead,
  ReadAfterWrite,
  WriteAfterWrite,
  FreeInFlight,
  UseAfterFree
};

enum class GuardKind : uint8_t { None, Compare, Trap };

// One of the two accesses of a finding.
struct Side {
  std::string on;  // "host", or a stream's name.
  bool onHost = false;
  Mode mode = Mode::Read;
  std::string label;
  std::string op;
  std::string tensor{};  // This is what the access says of its tensor, if anything.
  Range range;           // The span of the whole access.
  CallRef call;
  uint64_t line = 0;  // This is a line of the finding's trace.
};

// A lasting raw view of a tensor, and the call that made it.
struct View {
  std::string label;
  CallRef call;
};

struct Finding {
  Kind kind = Kind::WriteAfterRead;
  BufferId bufferId{};
  std::string buffer;
  Range overlap;
  bool approximate = false;
  Side earlier;
  Side later;
  StreamId earlierStream{};
  Tick submit = 0;     // The earlier side was in this submit of its stream.
  Tick waitedFor = 0;  // The last submit of that stream that was ordered before the later side.
  GuardKind guard = GuardKind::None;
  bool raw = false;  // A guard saw the later side; no call declared it.
  // Set when a raw access has no stack of its own: it happened after this call and before
  // `later.call`.
  CallRef previousCall;
  uint64_t count = 1;
  std::string trace;         // The file that has both sides, if there is one.
  std::optional<View> view;  // The one that a raw access went through, if that is known.
  // Set when the race is not between submits, and says why the two sides have no order.
  std::string cause;
  std::string fix;  // An empty fix means a wait for an event. Others use the caller's terms.
  bool ringWouldMend = false;
};

struct Stats {
  uint64_t submits = 0;
  uint64_t waits = 0;  // Host waits that had pending work to wait for.
  uint64_t ringBytes = 0;
  // The most host-visible bytes under pending work at one time, by what watched them.
  uint64_t trapBytes = 0;
  uint64_t compareBytes = 0;
  uint64_t unguardedBytes = 0;
  // The most bytes under pending device writes in which an early read would have gone unseen.
  uint64_t unseenDownloadBytes = 0;
  // The waits on a virtual device that ended while another thread that uses it was still busy.
  uint64_t waitsBesideBusyThread = 0;
};

// Calls of one function that the checker could not take in, so that a race of theirs would be
// missed.
struct Dropped {
  std::string function;
  std::string cause;  // Only the first call's cause is kept.
  CallRef call;       // The first one, or null.
  uint64_t count = 0;
};

// A line of a suppressions file, or a rule that is built in.
struct Suppression {
  std::optional<Kind> kind;  // Nothing stands for all.
  std::string pattern;
  uint64_t line = 0;  // 0 for a rule that is built in.
  uint64_t hits = 0;

  bool isBuiltIn() const { return line == 0; }
};

struct Report {
  std::vector<Finding> findings;
  Stats stats;
  std::vector<Suppression> suppressions;
  std::string trace;          // The file that is being written, if any.
  uint64_t lostFindings = 0;  // Nothing is known of a lost finding but that it happened.
  std::vector<Dropped> dropped{};
};

inline Kind kindOf(Mode earlier, Mode later) {
  if (earlier == Mode::Free) return Kind::UseAfterFree;
  if (later == Mode::Free) return Kind::FreeInFlight;
  if (later == Mode::Read) return Kind::ReadAfterWrite;
  return earlier == Mode::Read ? Kind::WriteAfterRead : Kind::WriteAfterWrite;
}

const char* nameOf(Kind kind);
const char* nameOf(Mode mode);
const char* nameOf(GuardKind guard);

}  // namespace hostfence
