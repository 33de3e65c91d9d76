#pragma once

#include <atomic>
#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>

#include "attach/runtime/model/capture.h"
#include "attach/runtime/model/host_function.h"
#include "attach/runtime/model/memory.h"
#include "attach/runtime/model/tally.h"
#include "core/trace/trace_file.h"

namespace hostfence::runtime {

// One of the program's events. It has at most one of `recorded` and `captured`.
struct RuntimeEvent {
  bool hasTiming = true;
  int device = 0;
  std::optional<FencedEvent> recorded{};
  CaptureTail captured{};
  std::chrono::steady_clock::time_point recordedAt{};
};

// Objects by their handles. A handle that names none fails the call.
template <typename Object>
struct ByHandle : std::unordered_map<Handle, Object> {
  Object& require(ApiCall& call, Handle handle, Code otherwise = Code::InvalidValue) {
    const auto found = this->find(handle);
    call.require(found != this->end(), otherwise);
    return found->second;
  }
};

// All that hostfence knows of one runtime's state, virtual or real. A model is never destroyed,
// because the program's destructors still make calls.
class Model {
 public:
  static Model& of(const Front& front);

  // The memory, streams, events and graphs are for `body` alone. It must not wait for a device.
  template <typename Body>
  auto locked(Body body) {
    const std::lock_guard lock(tracker_.mutex());
    return body(*this);
  }

  // Lets go of the lock for the length of `body`. The caller holds it exactly once.
  template <typename Body>
  auto unlocked(Body body) {
    tracker_.mutex().unlock();
    const auto relock = [](RecursiveMutex* mutex) { mutex->lock(); };
    const std::unique_ptr<RecursiveMutex, decltype(relock)> atEnd(&tracker_.mutex(), relock);
    return body();
  }

  // Gives work to a stream, or to the graph that the stream is capturing. The caller holds the
  // lock.
  void submit(ApiCall& call, RuntimeStream& stream, Work work);
  // The same for a node of a graph, whose order is settled.
  void submitInOrder(ApiCall& call, RuntimeStream& stream, const Work& work);
  std::shared_ptr<HostFunction> makeHostFunction(std::function<void()> body) {
    return std::make_shared<HostFunction>(reporter_, unfinishedHostFunctions_, std::move(body));
  }

  // The input policy for the call that is under way. An upper layer applies it to its own calls.
  Inputs inputs() const;
  // No upper layer stages uploads from file mappings, so this holds in its calls too.
  bool stagesMappings() const;
  // A host function may refill an upload's source later, and may itself be waiting for the host. So
  // while one is pending, it is safe neither to copy a source early nor to wait.
  bool awaitsHostFunction() const { return unfinishedHostFunctions_ > 0; }

  // Call after a real runtime has given out host memory.
  void guardOnlyUntilExit();
  // Saves the report, and ends the process as not checked.
  [[noreturn]] void stop(const std::string& reason) noexcept;

  Reporter& reporter() const { return reporter_; }

 private:
  Model(Reporter& reporter, bool isHip, bool isVirtual);

  void noteWriters(ApiCall& call, RuntimeStream& stream, const Work& work);
  void logKernel(RuntimeStream& stream, const Work& work);
  static std::shared_ptr<Mapping> giveUpGuard(const void* base, uint64_t size);
  static void endGuards();
  static void tellOfSkippedKernels();

  Reporter& reporter_;
  Tracker tracker_{reporter_};
  const bool isVirtual_;
  std::atomic<uint64_t> unfinishedHostFunctions_{0};
  std::optional<TraceFile> kernelLog_;
  ReusedAccesses accesses_;

 public:
  Tally tally;
  Memory memory{reporter_, tracker_.buffers()};
  Streams streams;
  ByHandle<RuntimeEvent> events;
  ByHandle<Graph> graphs;
  ByHandle<ExecutableGraph> executables;
  // The virtual runtime gives a device variable its memory at the first use on each device.
  std::map<std::pair<const void*, int>, std::shared_ptr<Block>> variables;
  std::atomic<uint64_t> ringBytes{0};
  std::mutex overflowMutex;  // It is taken before the tracker's.
  uint64_t roomBeforeOverflow = 0;

 private:
  IdleWatch idleWatch_{tally};
};

}  // namespace hostfence::runtime
