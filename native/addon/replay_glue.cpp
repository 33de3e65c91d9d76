#include "addon/packet.h"
#include "core/report/report.h"
#include "core/report/suppressions.h"
#include "core/trace/replay.h"

namespace hostfence::addon {
namespace {

// src/sanitize/trace/batch.ts writes these, and has their layout.
enum class Code : uint8_t { Alloc, Forget, Stream, Access, Free, Record, Wait, Sync, SyncAll };

class Batch : private Packet {
 public:
  Batch(Napi::Value events, Napi::Value calls)
      : Packet(events), calls_(toVector(calls, [](Napi::Value call) -> CallRef {
          std::vector<std::string> lines = toVector(call, toString);
          return std::make_shared<Call>(
              Call{lines.at(0), Stack(std::vector(lines.begin() + 1, lines.end()))});
        })) {}

  using Packet::isDone;
  uint64_t line() const { return line_; }

  void playOne(Replay& replay) {
    const auto code = static_cast<Code>(count());
    Checker& checker = replay.checker();
    checker.setLine(line_ = count());
    switch (code) {
      case Code::Alloc: {
        const uint64_t size = count();
        checker.addBuffer(text(), size);
        return;
      }
      case Code::Forget: return checker.forgetBuffer(BufferId{count()});
      case Code::Stream: checker.addStream(text()); return;
      case Code::Access: return playAccess(replay);
      case Code::Free: {
        const StreamId on = stream();
        Replay::Notes notes = readNotes();
        const Access freeing = checker.freeOf(readBuffer(notes));
        return replay.access(on, {&freeing, 1}, notes);
      }
      case Code::Record: {
        const StreamId on = stream();
        return replay.record(text(), on);
      }
      case Code::Wait: {
        const StreamId on = stream();
        return replay.wait(on, text());
      }
      case Code::Sync: return replay.sync(stream());
      case Code::SyncAll: return replay.syncAll();
    }
  }

 private:
  StreamId stream() { return StreamId{static_cast<uint32_t>(count())}; }

  Replay::Notes readNotes() {
    Replay::Notes notes;
    notes.call = calls_.at(count());
    if (const uint64_t previous = count()) notes.previousCall = calls_.at(previous);
    notes.refused = flag();
    notes.raw = flag();
    return notes;
  }

  BufferId readBuffer(Replay::Notes& notes) {
    const BufferId buffer{count()};
    if (const uint64_t guard = count()) notes.guards[buffer] = static_cast<GuardKind>(guard);
    return buffer;
  }

  void playAccess(Replay& replay) {
    Replay::Notes notes = readNotes();
    const StreamId on = stream();
    accesses_.resize(count());
    for (Access& access : accesses_) {
      access.buffer = readBuffer(notes);
      readRange(access);
      access.tensor = flag() ? std::make_shared<const std::string>(text()) : nullptr;
    }
    replay.access(on, accesses_, notes);
  }

  const std::vector<CallRef> calls_;
  uint64_t line_ = 0;
  std::vector<Access> accesses_;
};

// Returns whether it stopped at a limit on the findings, such as the number that it is given.
bool play(const Info& info) {
  const auto replay = unwrap<Replay>(info[0]);
  replay->setMostFindings(toCount(info[3]));
  Batch batch(info[1], info[2]);
  try {
    while (!batch.isDone() && !replay->isFull()) batch.playOne(*replay);
  } catch (const std::invalid_argument& cause) {
    Napi::Error error = errorFrom(info.Env(), cause);
    error.Set("line", static_cast<double>(batch.line()));
    throw Napi::Error(std::move(error));
  }
  return replay->isFull();
}

std::string result(const Info& info) {
  const Report report = unwrap<Replay>(info[0])->report();
  std::vector<std::string> texts;
  texts.reserve(report.findings.size());
  for (const Finding& finding : report.findings) {
    texts.push_back(json::quote(toText(finding, styleOfStandardError())));
  }
  return json::Object()
      .nested("report", toJson(report).str())
      .nested("texts", json::array(texts))
      .str();
}

}  // namespace

void exportReplay(Napi::Object exports) {
  define(exports, "createReplay", [](const Info& info) {
    Options options = optionsWith(Napi::Object::New(info.Env()));
    options.suppressions = toString(info[0]);
    return wrap(info.Env(), std::make_shared<Replay>(suppressionsFor(options)));
  });
  define(exports, "startTrace",
         [](const Info& info) { unwrap<Replay>(info[0])->startTrace(toString(info[1])); });
  define(exports, "playBatch", play);
  define(exports, "replayResult", result);
}

}  // namespace hostfence::addon
