#include "attach/runtime/model/mapped_uploads.h"

#include <algorithm>
#include <atomic>

#include "attach/runtime/model/own_calls.h"
#include "attach/runtime/model/upload_ring.h"
#include "platform/host_memory.h"
#include "platform/process.h"

namespace hostfence::runtime {
namespace {

constexpr uint64_t kLargestPiece = uint64_t{8} << 20;

constinit thread_local bool isInPiece = false;

// Returns null unless the copy takes one run of pageable bytes to a device, and is not being
// captured.
std::shared_ptr<RuntimeStream> streamOfPlainUpload(ApiCall& call, const Copy& copy, OnStream on) {
  const bool isSaidToBeUpload = copy.direction == Direction::HostToDevice;
  if (copy.extent.height != 1 || copy.extent.depth != 1 || !copy.to.address || !copy.from.address ||
      (!isSaidToBeUpload && copy.direction != Direction::Inferred))
    return nullptr;
  return call.model().locked([&](Model& model) -> std::shared_ptr<RuntimeStream> {
    const Place to = model.memory.placeOf(copy.to.address);
    // A real runtime has device memory that hostfence does not follow. A copy past an end is its to
    // refuse.
    const bool isToDevice =
        to.block ? to.kind >= MemoryKind::Managed && copy.extent.width <= to.block->size - to.offset
                 : isSaidToBeUpload && !call.isVirtual();
    const bool isFromHost = !model.memory.placeOf(copy.from.address).block;
    auto stream = model.streams.at(call, on.stream);
    if (!isToDevice || !isFromHost || stream->captured.capture) return nullptr;
    return stream;
  });
}

bool uploadPiece(ApiCall& call, const void* to, const void* slot, size_t size, Handle stream) {
  isInPiece = true;
  const bool isMade = call.front().library == Library::CudaDriver
                          ? call.issue("cuMemcpyHtoDAsync_v2", to, slot, size, stream)
                          : call.issue(call.isHip() ? "hipMemcpyAsync" : "cudaMemcpyAsync", to,
                                       slot, size, Direction::HostToDevice, stream);
  isInPiece = false;
  return isMade;
}

// All streams' rings share one cap, and a loader may use many streams in turn.
void releaseIdleSlots(ApiCall& call) {
  for (const auto& stream :
       call.model().locked([](Model& model) { return model.streams.live(); })) {
    if (const auto ring = call.model().locked([&](Model&) { return stream->ring; }))
      ring->releaseIdle(call);
  }
}

void warnOfNoSlot() {
  static constinit std::atomic<bool> hasWarned{false};
  if (!hasWarned.exchange(true))
    tellOnNewLine(
        "no slot could be had within ring_cap, so an upload from a file mapping went to the "
        "runtime as it was");
}

}  // namespace

bool isUploadingPiece() { return isInPiece; }

bool stageIfMapped(ApiCall& call, const Copy& copy, OnStream on) {
  Model& model = call.model();
  // The ring may wait, which is not safe while a host function is pending.
  if (!model.stagesMappings() || model.awaitsHostFunction()) return false;
  const auto stream = streamOfPlainUpload(call, copy, on);
  const std::span source(static_cast<const std::byte*>(copy.from.address), copy.extent.width);
  if (!stream || !isInFileMapping(source)) return false;

  const auto ring = model.locked([&](Model& own) { return ringOf(own, *stream); });
  const Options& options = model.reporter().options();
  const uint64_t most = std::clamp(options.ringCap / options.ringDepth, pageSize(), kLargestPiece);
  for (uint64_t done = 0; done < source.size();) {
    // Pieces end at the ends of pages, because a page that two of them shared would stay.
    const uint64_t room = most - (addressOf(source.data()) + done + most) % pageSize();
    const auto piece = source.subspan(done, std::min<uint64_t>(room, source.size() - done));
    bool isMade = false;
    const auto upload = [&](const void* slot) {
      isMade = uploadPiece(call, static_cast<const std::byte*>(copy.to.address) + done, slot,
                           piece.size(), stream->facts.handle);
    };
    if (!ring->stage(call, piece, upload)) {
      releaseIdleSlots(call);
      if (!ring->stage(call, piece, upload)) warnOfNoSlot();
    }
    // The program's own call then copies everything, or gives it the runtime's error.
    if (!isMade) return false;
    letGoOfFilePages(piece);
    done += piece.size();
  }
  model.tally.mappedBytesStaged += source.size();
  if (!on.isAsynchronous) waitForStream(call, *stream);
  call.succeed();
  return true;
}

}  // namespace hostfence::runtime
