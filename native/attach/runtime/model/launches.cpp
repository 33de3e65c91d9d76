#include "attach/runtime/model/launches.h"

#include <cstring>
#include <utility>

#include "attach/runtime/kernels/registry.h"
#include "attach/runtime/model/operators.h"
#include "attach/runtime/model/upload_ring.h"

namespace hostfence::runtime {
namespace {

bool isLegal(const Launch& launch) {
  const auto [x, y, z] = launch.threads;
  const Grid& blocks = launch.blocks;
  return x > 0 && y > 0 && z > 0 && x <= 1024 && y <= 1024 && z <= 64 && x * y * z <= 1024 &&
         blocks.x > 0 && blocks.y > 0 && blocks.z > 0;
}

// `extra` has keys and values in turn. Key 1 gives the packed arguments, and 2 their size.
const char* packedArgumentsOf(void** extra) {
  for (; extra && (addressOf(extra[0]) == 1 || addressOf(extra[0]) == 2); extra += 2) {
    if (addressOf(extra[0]) == 1) return static_cast<const char*>(extra[1]);
  }
  return nullptr;
}

const void* valueOf(const Signature::Pointer& pointer, const Launch& launch) {
  const char* packed = pointer.offset ? packedArgumentsOf(launch.extra) : nullptr;
  const void* argument = launch.arguments ? launch.arguments[pointer.index]
                         : packed         ? packed + pointer.offset.value_or(0)
                                          : nullptr;
  const void* value = nullptr;
  if (argument) std::memcpy(static_cast<void*>(&value), argument, sizeof value);
  return value;
}

// Under `sync` the host also waits for kernels that read its memory in place. The ring does not,
// because such a kernel may itself be waiting for a flag that the host has yet to set.
bool mustWaitFor(Model& model, const Work& work) {
  const bool covers = work.type == Work::Type::Copy ? model.inputs() != Inputs::Direct
                                                    : model.inputs() == Inputs::Sync;
  return covers && work.readsHostMemory();
}

}  // namespace

Work workOf(ApiCall& call, const Launch& launch) {
  Model& model = call.model();
  const auto kernel = Registry::ofProcess().kernelAt(launch.function);
  if (call.isVirtual()) {
    call.require(kernel != nullptr, Code::InvalidDeviceFunction);
    call.require(isLegal(launch), Code::InvalidConfiguration);
  }
  Work work{Work::Type::Kernel, kernel ? kernel->name : "a kernel"};
  work.mayHidePointers = !kernel || kernel->signature.mayHidePointers;
  if (!kernel) return work;

  const Options& options = model.reporter().options();
  for (const Signature::Pointer& pointer : kernel->signature.pointers) {
    work.mayHidePointers = work.mayHidePointers || (!launch.arguments && !pointer.offset);
    const Place place = model.memory.placeOf(valueOf(pointer, launch));
    if (!place.block) continue;
    const bool mayWrite = pointer.use != Signature::Use::OnlyRead;
    const bool writes = options.guessWrites ? mayWrite : pointer.use == Signature::Use::Written;
    const Footprint bytes(place.offset,
                          options.guessExtents ? place.block->size - place.offset : 1);
    work.uses.push_back({place.block, writes ? Mode::Write : Mode::Read, bytes.blurred(),
                         "argument " + std::to_string(pointer.index + 1), mayWrite});
  }
  return work;
}

Work workOf(ApiCall& call, std::function<void()> hostFunction) {
  const auto function = call.model().makeHostFunction(std::move(hostFunction));
  return {Work::Type::HostFunction, {}, {}, [function] { function->run(); }, function};
}

void submitKernel(ApiCall& call, const Launch& launch, Handle stream) {
  const auto awaited = call.model().locked([&](Model& model) {
    const auto own = model.streams.at(call, stream);
    Work work = workOf(call, launch);
    const bool waits =
        mustWaitFor(model, work) && !own->captured.capture && !model.awaitsHostFunction();
    model.submit(call, *own, std::move(work));
    return waits ? own : nullptr;
  });
  call.forward();
  if (awaited) waitForStream(call, *awaited);
}

void submitGraph(ApiCall& call, Handle executable, Handle stream) {
  const auto awaited = call.model().locked([&](Model& model) -> std::shared_ptr<RuntimeStream> {
    const auto own = model.streams.at(call, stream);
    ExecutableGraph& graph = model.executables.require(call, executable);
    if (const auto& capture = own->captured.capture)
      capture->fail(call, Code::StreamCaptureUnsupported);
    model.streams.followDefault(call, *own);
    bool isExposed = false;
    graph.launch(call, model.streams, *own, [&](RuntimeStream& branch, const Work& work) {
      isExposed = isExposed || mustWaitFor(model, work);
      model.submitInOrder(call, branch, work);
      if (work.replay) replayOperator(call, branch, work);
    });
    if (!isExposed) return nullptr;
    const bool canWait = !model.awaitsHostFunction();
    if (!canWait || model.inputs() != Inputs::Sync)
      model.tally.count(canWait ? Unstaged::InGraph : Unstaged::HostFunction);
    return canWait ? own : nullptr;
  });
  call.forward();
  if (awaited) waitForStream(call, *awaited);
}

}  // namespace hostfence::runtime
