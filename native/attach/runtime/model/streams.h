#pragma once

#include <map>
#include <memory>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "attach/runtime/entry/api_call.h"
#include "attach/tracker.h"
#include "device/engine/stream.h"

namespace hostfence::runtime {

struct Capture;
class UploadRing;

// An event as the checker has it, with the fence that the virtual device has for it.
struct FencedEvent {
  TrackedEvent tracked;
  std::shared_ptr<VirtualFence> fence;  // There is none on a real runtime, or before any work.
};

// The nodes of a graph that is being captured which the next work of a stream comes after.
struct CaptureTail {
  std::shared_ptr<Capture> capture;
  std::vector<size_t> nodes;
};

// One of the program's streams. On the virtual runtime it also has a queue in the engine, to which
// it gives the same order as to the checker. Callers hold the tracker's mutex.
class RuntimeStream final : public TrackedStream {
 public:
  struct Facts {
    Handle handle = nullptr;  // The legacy default stream has the null handle.
    int device = 0;
    bool isBlocking = false;  // A blocking stream and the legacy one wait for each other.
    int priority = 0;
  };

  RuntimeStream(Reporter& reporter, std::string name, Facts own, std::shared_ptr<Engine> engine);

  // Call after the work has been declared. `run` may be empty.
  void enqueue(std::function<void()> run);
  // Gives an event after all that the stream has been given so far.
  FencedEvent tail();
  void follow(const FencedEvent& event, const CallRef& call);
  // Gives a fence after all the work that has an effect on memory, or null if there is none.
  std::shared_ptr<VirtualFence> fenceAfterEffects();

  const Facts facts;
  CaptureTail captured;
  std::shared_ptr<UploadRing> ring;

 private:
  friend class Streams;

  std::optional<VirtualStream> queue_;
  // A fence is made only when the queue has changed. So once the last work has been waited for, by
  // whatever way, a query of the stream succeeds at once.
  std::shared_ptr<VirtualFence> tailFence_;
  bool hasChanged_ = false;
  std::shared_ptr<VirtualFence> effectsFence_;
  bool hasNewEffects_ = false;
  // A stream counts its operations, and a blocking one notes both counts at which it and the legacy
  // stream last waited for each other.
  uint64_t operations_ = 0;
  uint64_t legacysWhenFollowed_ = 0;
  uint64_t ownWhenLegacyFollowed_ = 0;
};

// The program's streams, and the order that the default streams imply. Callers hold the tracker's
// mutex.
class Streams {
 public:
  // There is no engine on a real runtime.
  Streams(Reporter& reporter, Tracker& tracker, std::shared_ptr<Engine> engine)
      : reporter_(reporter), tracker_(tracker), engine_(std::move(engine)) {}

  std::shared_ptr<RuntimeStream> add(RuntimeStream::Facts facts);
  // Makes a stream that the program has no handle for.
  std::shared_ptr<RuntimeStream> makeHidden(std::string name, int device) const;
  std::shared_ptr<RuntimeStream> at(ApiCall& call, Handle handle);
  void destroy(RuntimeStream& stream);

  // Call before each operation on `stream`. A query or a wait of the host's is no operation that
  // other streams have to wait for.
  void followDefault(ApiCall& call, RuntimeStream& stream, bool isOperation = true);
  // Gives the tails of a device's streams, or of all devices'. Destroyed streams count too.
  std::vector<FencedEvent> tails(std::optional<int> device);
  bool isAnyCapturing(int device) const;
  // Calls `submit` with the current device's legacy stream, in order with those of `others`.
  void serializeDevices(ApiCall& call, std::initializer_list<int> others,
                        const std::function<void(RuntimeStream&)>& submit);
  std::vector<std::shared_ptr<RuntimeStream>> live() const { return live_; }
  // A reset destroys a device's streams, and with them their rings' slots and events.
  void dropRings(int device);

 private:
  struct Destroyed {
    RuntimeStream::Facts facts;
    FencedEvent tail;
    bool isFollowedByLegacy;
  };

  std::shared_ptr<RuntimeStream> defaultStream(bool isPerThread, int device);
  void followBlocking(ApiCall& call, RuntimeStream& legacy);

  Reporter& reporter_;
  Tracker& tracker_;
  const std::shared_ptr<Engine> engine_;
  // The streams are in the order of their creation, so that a seed replays.
  std::vector<std::shared_ptr<RuntimeStream>> live_;
  // The key is a device, and a thread's number or 0 for the legacy stream.
  std::map<std::pair<int, uint64_t>, std::shared_ptr<RuntimeStream>> defaults_;
  std::vector<Destroyed> destroyed_;
  uint64_t lastNumber_ = 0;
};

// Makes the host wait for events, on whichever runtime. The caller holds no lock.
void waitOnHost(ApiCall& call, std::span<const FencedEvent> events);
// The same if the event has been reached. Otherwise the call fails as not ready.
void queryOnHost(ApiCall& call, const FencedEvent& event);

}  // namespace hostfence::runtime
