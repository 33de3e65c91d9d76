#include <algorithm>
#include <set>

#include "addon/packet.h"
#include "core/report/report.h"
#include "device/device.h"
#include "process/reporter.h"

namespace hostfence::addon {
namespace {

// Findings surface only inside calls from JavaScript, so `hits` needs no lock.
struct Session {
  Session(Options options, bool isShared)
      : reporter(std::move(options),
                 {Reporter::Role::Claimable,
                  [this](const Finding&, size_t position) { hits.insert(position); }, !isShared}) {}

  std::set<size_t> hits;
  Reporter reporter;
};

// The sessions of one thread. A worker that is terminated runs no more JavaScript, so their last
// look is taken here, while its arrays are still there.
class ThreadSessions {
 public:
  explicit ThreadSessions(Napi::Env env) {
    env.AddCleanupHook([this, env] {
      const Napi::HandleScope scope(env);
      for (const auto& weak : sessions_) {
        if (const auto session = weak.lock()) session->reporter.finish(theEnd_);
      }
    });
  }

  void add(const std::shared_ptr<Session>& session) {
    if (sessions_.size() == sessions_.capacity())
      std::erase_if(sessions_, [](const auto& weak) { return weak.expired(); });
    sessions_.push_back(session);
  }

 private:
  const CallRef theEnd_ = std::make_shared<Call>(Call{"the end of the thread", {}});
  std::vector<std::weak_ptr<Session>> sessions_;
};

Reporter& reporterOf(const Info& info) { return unwrap<Session>(info[0])->reporter; }
Sanitizer& sanitizerOf(const Info& info) { return *reporterOf(info).sanitizer(); }
BufferId toBuffer(Napi::Value value) { return BufferId{toCount(value)}; }
StreamId toStream(Napi::Value value) { return StreamId{static_cast<uint32_t>(toCount(value))}; }

Napi::Value createAccesses(const Info& info) {
  std::vector<Access> accesses;
  for (Packet packet(info[0]); !packet.isDone();) {
    Access& access = accesses.emplace_back();
    access.buffer = BufferId{packet.count()};
    packet.readRange(access);
  }
  return wrap(info.Env(), std::make_shared<AccessBatch>(std::move(accesses)));
}

Napi::Value createSanitizer(const Info& info) {
  Options options = optionsWith(info[0]);
  const bool isShared = info[1].ToBoolean();
  options.sanitize = true;
  if (!isShared) options.report.clear();
  const auto session = std::make_shared<Session>(std::move(options), isShared);
  info.Env().GetInstanceData<ThreadSessions>()->add(session);
  if (isShared) session->reporter.save();
  return wrap(info.Env(), session);
}

void guardMemory(const Info& info) {
  const auto memory = unwrap<Allocation>(info[2]);
  if (const auto mapping = memory->hostMapping()) {
    sanitizerOf(info).guard(toBuffer(info[1]), mapping);
  } else if (const auto bytes = memory->hostAddress()) {
    sanitizerOf(info).guard(toBuffer(info[1]),
                            [weak = std::weak_ptr(bytes), size = memory->size()] {
                              const auto live = weak.lock();
                              return std::span<const std::byte>(live.get(), live ? size : 0);
                            });
  }
}

void guardArray(const Info& info) {
  // Weak, so that watching an array does not keep it alive.
  auto array = std::make_shared<Napi::Reference<Napi::Uint8Array>>(
      Napi::Weak(info[2].As<Napi::Uint8Array>()));
  sanitizerOf(info).guard(toBuffer(info[1]), [array]() -> std::span<const std::byte> {
    const Napi::Uint8Array bytes = array->Value();
    if (bytes.IsEmpty()) return {};
    return std::as_bytes(std::span(bytes.Data(), bytes.ElementLength()));
  });
}

void noteFix(const Info& info) {
  const std::lock_guard lock(sanitizerOf(info).mutex());
  sanitizerOf(info).advisor().noteOn(toBuffer(info[1])).declaredFix = toString(info[2]);
}

void noteView(const Info& info) {
  const std::lock_guard lock(sanitizerOf(info).mutex());
  Advisor::Note& note = sanitizerOf(info).advisor().noteOn(toBuffer(info[1]));
  note.view = View{toString(info[2]), unwrap<Call>(info[3])};
  note.rawFix = toString(info[4]);
}

// Takes a `DeclaredRace`, or a finding of a JSON report with `begin` and `end` added.
Finding toFinding(Napi::Value value, const CallRef& call) {
  const auto countIn = [](const Napi::Object& object, const char* key) {
    return object.Get(key).IsNumber() ? toCount(object.Get(key)) : 0;
  };
  const auto textIn = [](const Napi::Object& object, const char* key) {
    return object.Get(key).IsString() ? toString(object.Get(key)) : "";
  };
  const auto toSide = [&](const Napi::Object& side) -> Side {
    const std::string access = textIn(side, "access");
    return {.on = textIn(side, "on"),
            .onHost = textIn(side, "on") == "host",
            .mode = access == "read" ? Mode::Read : (access == "free" ? Mode::Free : Mode::Write),
            .label = textIn(side, "label"),
            .op = textIn(side, "op"),
            .tensor = textIn(side, "tensor"),
            .range = {countIn(side, "begin"), countIn(side, "end")},
            .call = side.Get("call").IsExternal() ? unwrap<Call>(side.Get("call")) : call};
  };
  const auto race = value.As<Napi::Object>();
  const auto earlier = race.Get("earlier").As<Napi::Object>();
  const auto later = race.Get("later").As<Napi::Object>();
  Finding finding;
  finding.earlier = toSide(earlier);
  finding.later = toSide(later);
  finding.kind = kindOf(finding.earlier.mode, finding.later.mode);
  finding.buffer = textIn(race, "buffer");
  finding.overlap = {countIn(race, "begin"), countIn(race, "end")};
  finding.approximate = race.Get("approximate").ToBoolean();
  finding.submit = countIn(earlier, "submit");
  finding.waitedFor = countIn(later, "waitedFor");
  finding.raw = race.Get("raw").ToBoolean();
  finding.count = std::max<uint64_t>(1, countIn(race, "count"));
  if (later.Get("view").IsObject())
    finding.view = View{textIn(later.Get("view").As<Napi::Object>(), "label"), call};
  finding.cause = textIn(race, "cause");
  finding.fix = textIn(race, "fix");
  return finding;
}

Napi::Value takeHits(const Info& info) {
  const auto session = unwrap<Session>(info[0]);
  if (session->hits.empty()) return info.Env().Undefined();
  std::vector<std::string> hits;
  for (const size_t position : std::exchange(session->hits, {})) {
    const Finding finding = session->reporter.sanitizer()->findingAt(position);
    hits.push_back(json::Object()
                       .number("position", position)
                       .nested("finding", toJson(finding).str())
                       .text("text", toText(finding))
                       .str());
  }
  return Napi::String::New(info.Env(), json::array(hits));
}

}  // namespace

void exportSanitizer(Napi::Object exports) {
  exports.Env().SetInstanceData(new ThreadSessions(exports.Env()));
  define(exports, "createSanitizer", createSanitizer);
  define(exports, "createCall", [](const Info& info) {
    return wrap(info.Env(), std::make_shared<Call>(
                                Call{toString(info[0]), Stack(toVector(info[1], toString))}));
  });
  define(exports, "createAccesses", createAccesses);

  define(exports, "addBuffer", [](const Info& info) {
    return static_cast<double>(sanitizerOf(info).addBuffer(toString(info[1]), toCount(info[2])));
  });
  define(exports, "guardMemory", guardMemory);
  define(exports, "guardArray", guardArray);
  define(exports, "noteFix", noteFix);
  define(exports, "noteView", noteView);
  define(exports, "declareRace", [](const Info& info) {
    sanitizerOf(info).declare(toFinding(info[1], unwrap<Call>(info[2])));
  });
  define(exports, "wordFinding",
         [](const Info& info) { return sentencesOf(toFinding(info[0], nullptr)).str(); });
  define(exports, "groupFinding", [](const Info& info) {
    Finding finding = toFinding(info[0], unwrap<Call>(info[2]));
    finding.earlier.call = unwrap<Call>(info[1]);
    return toJson(finding).str();
  });
  define(exports, "wordSuppression", [](const Info& info) {
    return sentenceOf(toString(info[0]), toCount(info[1]), toCount(info[2]));
  });
  define(exports, "forgetBuffer",
         [](const Info& info) { sanitizerOf(info).forgetBuffer(toBuffer(info[1])); });
  define(exports, "addStream", [](const Info& info) {
    return static_cast<double>(sanitizerOf(info).addStream(toString(info[1])));
  });
  define(exports, "closeStream",
         [](const Info& info) { sanitizerOf(info).closeStream(toStream(info[1])); });

  define(exports, "enter",
         [](const Info& info) { sanitizerOf(info).enter(unwrap<Call>(info[1])); });
  define(exports, "lookEverywhere",
         [](const Info& info) { sanitizerOf(info).lookEverywhere(unwrap<Call>(info[1])); });
  define(exports, "access", [](const Info& info) {
    const BatchRef batch = unwrap<AccessBatch>(info[2]);
    sanitizerOf(info).access(toStream(info[1]), batch, unwrap<Call>(info[3]));
  });
  define(exports, "free", [](const Info& info) {
    sanitizerOf(info).free(toBuffer(info[1]), unwrap<Call>(info[2]));
  });
  define(exports, "recordClock", [](const Info& info) {
    const auto event = std::make_shared<Recording>();
    sanitizerOf(info).record(toStream(info[1]), *event);
    return wrap(info.Env(), event);
  });
  define(exports, "waitClock", [](const Info& info) {
    sanitizerOf(info).wait(toStream(info[1]), *unwrap<Recording>(info[2]), unwrap<Call>(info[3]));
  });

  define(exports, "addRingBytes", [](const Info& info) {
    sanitizerOf(info).addRingBytes(info[1].As<Napi::Number>().Int64Value());
  });
  define(exports, "takeHits", takeHits);
  define(exports, "report",
         [](const Info& info) { return toJson(reporterOf(info).report()).str(); });
  define(exports, "claim", [](const Info& info) { reporterOf(info).claim(toCount(info[1])); });
  define(exports, "markShown",
         [](const Info& info) { reporterOf(info).markShown(toCount(info[1])); });
  define(exports, "showUnclaimed", [](const Info& info) { reporterOf(info).showUnclaimed(); });
  define(exports, "finish",
         [](const Info& info) { reporterOf(info).finish(unwrap<Call>(info[1])); });
  define(exports, "pendingRanges",
         [](const Info& info) { return sanitizerOf(info).pendingRanges(); });
}

}  // namespace hostfence::addon
