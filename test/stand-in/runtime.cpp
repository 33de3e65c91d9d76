#include "runtime.h"

#include <climits>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <utility>
#include <variant>

#include "base/address_map.h"
#include "device/engine/stream.h"
#include "platform/file.h"
#include "platform/libraries.h"
#include "platform/process.h"

namespace stand_in {
namespace {

using Work = std::function<void()>;
using Graph = std::vector<Work>;

struct Memory {
  std::shared_ptr<hostfence::Mapping> pages;
  bool onHost;
  int device;

  bool operator==(const Memory&) const = default;
};

struct Stream {
  hostfence::VirtualStream queue;
  std::optional<Graph> capture;
  bool doomed = false;  // It has been given work on a device that gets lost or never finishes.
};

struct Event {
  std::shared_ptr<hostfence::Fence> fence;
  bool doomed = false;
  void* stream = nullptr;  // That recorded it.
};

struct Module {
  void* library;
};

struct Function {
  void* library;
  void (*entry)(hostfence::kernels::Dispatch);
};

struct State {
  std::mutex mutex;
  hostfence::AddressMap<Memory> memory;
  std::map<int, size_t> bytesByDevice;
  std::map<void*, std::variant<Stream, Event, Module, Function, Graph>> objects;
  std::map<std::string, void*> libraries;
  uintptr_t lastHandle = 0x1000;
  bool lost = false;
  const hostfence::Timing timing =
      hostfence::parseOptions(hostfence::Environment::ofProcess()).timing;
  std::shared_ptr<hostfence::Engine> engine = std::make_shared<hostfence::Engine>(timing);
};

State& state() {
  static auto* const instance = new State;
  return *instance;
}

constexpr int kSigKill = 9;  // Windows has no name for it.

thread_local int current = -1;

int health() {
  require(current >= 0, "a thread sets its device before it calls");
  return current == kGetsLost && state().lost ? kIllegalAddress : kOk;
}

template <typename Object>
int create(void** handle, Object object) {
  if (const int code = health()) return code;
  *handle = reinterpret_cast<void*>(++state().lastHandle);
  state().objects.emplace(*handle, std::move(object));
  return kOk;
}

template <typename Object>
Object& find(void* handle) {
  const auto found = state().objects.find(handle);
  require(found != state().objects.end() && std::holds_alternative<Object>(found->second),
          "a handle is live and of the right type; the null stream is never used");
  return std::get<Object>(found->second);
}

template <typename Object>
int destroy(void* handle) {
  find<Object>(handle);
  state().objects.erase(handle);
  return health();
}

const Memory& memoryAt(const void* address, size_t size) {
  const auto* found = state().memory.holding(hostfence::addressOf(address), size);
  require(found != nullptr, "memory comes from the runtime");
  return found->owner;
}

// HIP's ihipEventQuery reads the stream that recorded the event, freed or not, and
// hipStreamWaitEvent orders nothing once that stream is gone. Both fail if that stream is being
// captured.
const Event& recorded(void* handle) {
  const Event& event = find<Event>(handle);
  require(event.fence != nullptr, "an event is recorded before it is used");
  require(state().objects.contains(event.stream),
          "an event is not used after its stream is destroyed");
  require(!find<Stream>(event.stream).capture, "an event is not used while its stream is captured");
  return event;
}

int enqueue(void* handle, Work work) {
  if (const int code = health()) return code;
  auto& stream = find<Stream>(handle);
  if (stream.capture) {
    stream.capture->push_back(std::move(work));
  } else if (current == kGetsLost || current == kNeverFinishes) {
    stream.doomed = true;
  } else {
    stream.queue.enqueue(std::move(work));
  }
  return kOk;
}

}  // namespace

int call(const char* name, const std::function<int()>& body) {
  static std::FILE* const log =
      std::getenv("STAND_IN_LOG") ? std::fopen(std::getenv("STAND_IN_LOG"), "a") : nullptr;
  const std::lock_guard lock(state().mutex);
  if (log) {
    std::fprintf(log, "%s\n", name);
    std::fflush(log);
  }
  return body();
}

void require(bool holds, const char* rule) {
  if (holds) return;
  std::fprintf(stderr, "stand-in runtime: a rule is broken: %s\n", rule);
  std::abort();
}

long setting(const char* variable, long fallback) {
  const char* text = std::getenv(variable);
  return text ? std::strtol(text, nullptr, 10) : fallback;
}

int initialize() { return std::getenv("STAND_IN_NO_DEVICE") ? kNoDevice : kOk; }

int setDevice(int ordinal) {
  current = ordinal;
  return kOk;
}

int getName(char* name, int length, int ordinal) {
  std::snprintf(name, static_cast<size_t>(length), "stand-in runtime %d, not hardware", ordinal);
  return kOk;
}

int getPciAddress(char* address, int length, int ordinal) {
  std::snprintf(address, static_cast<size_t>(length), "0000:C%d:00.0", ordinal);
  return kOk;
}

int getMemory(size_t* free, size_t* total) {
  *free = *total = current == kSmall ? size_t{1} << 20 : size_t{1} << 32;
  *free -= state().bytesByDevice[current];
  return health();
}

int allocateManaged(void** memory, size_t size) {
  if (std::getenv("STAND_IN_NO_MANAGED")) return kNotSupported;
  // It is the host's memory, so a small device has as much of it as any.
  const int own = std::exchange(current, current == kSmall ? kIntegrated : current);
  const int code = allocate(memory, size, false);
  current = own;
  return code;
}

int allocate(void** memory, size_t size, bool onHost) {
  size_t room = 0;
  size_t total = 0;
  if (const int code = getMemory(&room, &total)) return code;
  require(size > 0, "an allocation is not empty");
  if (size > room) return kOutOfMemory;
  // In GTT mode an APU's driver checks only its own budget, and takes the pages from the host.
  const auto hostsRoom = static_cast<size_t>(setting("STAND_IN_HOST_ROOM", LONG_MAX));
  if (current == kIntegrated && total - room + size > hostsRoom) std::raise(kSigKill);
  auto pages = std::make_shared<hostfence::Mapping>(size, false);
  *memory = std::memset(pages->host(), 0xcd, size);  // No runtime promises zeros.
  state().memory.add({hostfence::addressOf(*memory), size, {std::move(pages), onHost, current}});
  state().bytesByDevice[current] += size;
  return kOk;
}

int checkPinned(void* memory) {
  require(memoryAt(memory, 1).onHost, "only pinned memory has a device pointer");
  return health();
}

int release(void* memory, bool onHost) {
  const Memory freed = memoryAt(memory, 1);
  require(freed.onHost == onHost, "memory is freed by the call that suits it");
  require(freed.pages->host() == memory, "memory is freed by its first address");
  state().memory.remove({hostfence::addressOf(memory), freed.pages->size(), freed});
  state().bytesByDevice[freed.device] -= freed.pages->size();
  return health();
}

int createStream(void** stream, unsigned flags) {
  require(flags == 1, "streams are non-blocking");
  return create(stream, Stream{hostfence::VirtualStream(state().engine), {}});
}

int destroyStream(void* stream) { return destroy<Stream>(stream); }

int copy(void* to, const void* from, size_t size, void* stream) {
  require(!memoryAt(to, size).onHost || !memoryAt(from, size).onHost, "no copy is host to host");
  const auto target = reinterpret_cast<uintptr_t>(to);
  const auto source = reinterpret_cast<uintptr_t>(from);
  require(target + size <= source || source + size <= target, "a copy does not overlap itself");
  return enqueue(stream, [=] { std::memcpy(to, from, size); });
}

int fill(void* memory, int value, size_t size, void* stream) {
  require(!memoryAt(memory, size).onHost, "no asynchronous fill is of pinned memory");
  return enqueue(stream, [=] { std::memset(memory, value, size); });
}

int createEvent(void** event) { return create(event, Event{}); }

int record(void* event, void* stream) {
  if (const int code = health()) return code;
  require(!find<Event>(event).fence, "an event is recorded once");
  find<Event>(event) = {find<Stream>(stream).queue.record(), find<Stream>(stream).doomed, stream};
  return kOk;
}

int query(void* handle) {
  const Event& event = recorded(handle);
  if (event.doomed && current == kGetsLost) state().lost = true;
  if (const int code = health()) return code;
  // The poll releases late work, and the second call tells whether that has run yet.
  return !event.doomed && event.fence->poll() && event.fence->demand() ? kOk : kNotReady;
}

int waitEvent(void* stream, void* event) {
  if (const int code = health()) return code;
  find<Stream>(stream).queue.wait(*recorded(event).fence);
  find<Stream>(stream).doomed |= find<Event>(event).doomed;
  return kOk;
}

int destroyEvent(void* event) { return destroy<Event>(event); }

int loadModule(void** module, const void* image) {
  char* start = nullptr;
  const size_t size = std::strtoul(static_cast<const char*>(image), &start, 10);
  start = std::strchr(start, '\n');
  void*& library = state().libraries[std::string(start + 1, size)];
  if (!library) {
    // A library that had an earlier one's path would get that one's handle.
    const std::string name = "hostfence-kernels-" + std::to_string(hostfence::processId()) + "-" +
                             std::to_string(reinterpret_cast<uintptr_t>(&library));
    const std::string path = (std::filesystem::temp_directory_path() / name).string();
    require(hostfence::File(path, hostfence::File::Use::Replace).writeAll({start + 1, size}),
            "a module can be stored");
    library = hostfence::loadLibrary(path).handle;
    std::filesystem::remove(path);
    require(library != nullptr, "a module comes from the stand-in compiler");
  }
  return create(module, Module{library});
}

int findFunction(void** function, void* module, const char* name) {
  void* library = find<Module>(module).library;
  const auto entry =
      reinterpret_cast<decltype(Function::entry)>(hostfence::symbolIn(library, name));
  return entry ? create(function, Function{library, entry}) : kNotFound;
}

int launch(void* function, unsigned blocks, unsigned threads, void* stream, void** parameters) {
  require(blocks > 0 && threads > 0 && threads <= 1024, "a launch has a legal size");
  const auto dispatch = *static_cast<hostfence::kernels::Dispatch*>(parameters[0]);
  return enqueue(stream, [=, kernel = find<Function>(function)] {
    const auto variable = [&](const char* name) -> unsigned& {
      return *static_cast<unsigned*>(hostfence::symbolIn(kernel.library, name));
    };
    variable("gridDim") = blocks;
    variable("blockDim") = threads;
    // Backwards, because a kernel must not depend on the order of its items.
    unsigned& thread = variable("threadIdx");
    for (unsigned& block = variable("blockIdx") = blocks; block-- > 0;) {
      for (thread = threads; thread-- > 0;) kernel.entry(dispatch);
    }
  });
}

int unloadModule(void* module) { return destroy<Module>(module); }

int beginCapture(void* stream) {
  require(!find<Stream>(stream).capture, "captures do not nest");
  find<Stream>(stream).capture.emplace();
  return health();
}

int endCapture(void* stream, void** graph) {
  return create(graph, std::exchange(find<Stream>(stream).capture, std::nullopt).value_or(Graph()));
}

int instantiate(void** executable, void* graph) { return create(executable, find<Graph>(graph)); }

int launchGraph(void* executable, void* stream) {
  return enqueue(stream, [graph = find<Graph>(executable)] {
    for (const Work& work : graph) work();
  });
}

int destroyGraph(void* graph) { return destroy<Graph>(graph); }

}  // namespace stand_in
