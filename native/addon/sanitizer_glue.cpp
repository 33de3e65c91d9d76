#include <set>

#include "addon/packet.h"
#include "core/report.h"
#include "core/sanitizer.h"
#include "device/device.h"

namespace hostfence::addon {
namespace {

using Info = Napi::CallbackInfo;
using Accesses = std::vector<Access>;

// Findings surface only inside calls from JavaScript, so `hits` needs no lock.
struct Session {
  std::shared_ptr<Sanitizer> sanitizer;
  std::set<size_t> hits;
};

Sanitizer& sanitizerOf(const Info& info) { return *unwrap<Session>(info[0])->sanitizer; }
BufferId toBuffer(Napi::Value value) { return BufferId{toCount(value)}; }
StreamId toStream(Napi::Value value) { return StreamId{static_cast<uint32_t>(toCount(value))}; }

Napi::Value createAccesses(const Info& info) {
  auto accesses = std::make_shared<Accesses>();
  for (Packet packet(info[0]); !packet.isDone();) {
    Access& access = accesses->emplace_back();
    access.buffer = BufferId{packet.count()};
    packet.readRange(access);
  }
  return wrap(info.Env(), accesses);
}

Napi::Value createSanitizer(const Info& info) {
  auto session = std::make_shared<Session>();
  session->sanitizer = std::make_shared<Sanitizer>(
      optionsWith(info[0]), Sanitizer::RawAccesses::AtNextCall,
      [hits = &session->hits](const Finding&, size_t position) { hits->insert(position); });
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

std::string takeHits(const Info& info) {
  const auto session = unwrap<Session>(info[0]);
  std::vector<std::string> hits;
  for (const size_t position : std::exchange(session->hits, {})) {
    const Finding finding = session->sanitizer->findingAt(position);
    hits.push_back(json::Object()
                       .number("position", position)
                       .nested("finding", toJson(finding).str())
                       .text("text", toText(finding))
                       .text("forTerminal", toText(finding, styleOfStandardError()))
                       .str());
  }
  return json::array(hits);
}

}  // namespace

void exportSanitizer(Napi::Object exports) {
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
  define(exports, "forgetBuffer",
         [](const Info& info) { sanitizerOf(info).forgetBuffer(toBuffer(info[1])); });
  define(exports, "addStream", [](const Info& info) {
    return static_cast<double>(sanitizerOf(info).addStream(toString(info[1])));
  });
  define(exports, "closeStream",
         [](const Info& info) { sanitizerOf(info).closeStream(toStream(info[1])); });

  define(exports, "enter",
         [](const Info& info) { sanitizerOf(info).enter(unwrap<Call>(info[1])); });
  define(exports, "access", [](const Info& info) {
    sanitizerOf(info).access(toStream(info[1]), *unwrap<Accesses>(info[2]), unwrap<Call>(info[3]));
  });
  define(exports, "free", [](const Info& info) {
    sanitizerOf(info).free(toBuffer(info[1]), unwrap<Call>(info[2]));
  });
  define(exports, "recordClock", [](const Info& info) {
    return wrap(info.Env(),
                std::make_shared<Recording>(sanitizerOf(info).record(toStream(info[1]))));
  });
  define(exports, "waitClock", [](const Info& info) {
    sanitizerOf(info).wait(toStream(info[1]), *unwrap<Recording>(info[2]), unwrap<Call>(info[3]));
  });

  define(exports, "addRingBytes", [](const Info& info) {
    sanitizerOf(info).addRingBytes(info[1].As<Napi::Number>().Int64Value());
  });
  define(exports, "takeHits", takeHits);
  define(exports, "report",
         [](const Info& info) { return toJson(sanitizerOf(info).report()).str(); });
  define(exports, "tracePath", [](const Info& info) { return sanitizerOf(info).report().trace; });
  define(exports, "pendingRanges",
         [](const Info& info) { return sanitizerOf(info).pendingRanges(); });
}

}  // namespace hostfence::addon
