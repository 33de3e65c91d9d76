#include "attach/runtime/model/transfers.h"

#include <array>
#include <cstring>
#include <stdexcept>
#include <utility>

#include "attach/runtime/model/mapped_uploads.h"
#include "attach/runtime/model/upload_ring.h"
#include "platform/host_memory.h"

namespace hostfence::runtime {
namespace {

// HIP has this second name for a copy between devices, which asks it to use no kernel.
constexpr Direction kWithoutKernel{1024};

// One side of a transfer.
struct End {
  Place place;
  Region region;
  Footprint bytes;

  std::byte* row(size_t index, size_t slice) const {
    return place.deviceView + index * region.rowPitch + slice * region.slicePitch;
  }
};

bool isEmpty(const Extent& extent) {
  return extent.width == 0 || extent.height == 0 || extent.depth == 0;
}

template <typename Visit>
void forEachRow(const Extent& extent, Visit visit) {
  for (size_t slice = 0; slice < extent.depth; ++slice) {
    for (size_t row = 0; row < extent.height; ++row) visit(row, slice);
  }
}

End endAt(ApiCall& call, const Region& region, const Extent& extent, bool isSaidToBeDevice) {
  call.require(extent.height == 1 || region.rowPitch >= extent.width, Code::InvalidPitchValue);
  End end{call.model().memory.placeOf(region.address), region, {}};
  try {
    const std::array strides{Stride{region.rowPitch, extent.height},
                             Stride{region.slicePitch, extent.depth}};
    end.bytes = Footprint(end.place.offset, extent.width, strides);
  } catch (const std::invalid_argument&) {
    call.refuse(Code::InvalidValue);
  }
  if (end.place.block) {
    call.require(end.bytes.span().end <= end.place.block->size);
  } else if (call.isVirtual()) {
    // HIP looks only at the addresses, and CUDA holds a call to its direction.
    call.require(region.address && (call.isHip() || !isSaidToBeDevice));
  } else if (isSaidToBeDevice) {
    // The memory is a variable's, or comes from a call that is not followed.
    end.place.kind = MemoryKind::Device;
  }
  return end;
}

std::pair<End, End> endsOf(ApiCall& call, const Copy& copy) {
  using enum Direction;
  const Direction way =
      call.isHip() && copy.direction == kWithoutKernel ? DeviceToDevice : copy.direction;
  call.require(way >= HostToHost && way <= Inferred, Code::InvalidMemcpyDirection);
  return {endAt(call, copy.to, copy.extent, way == HostToDevice || way == DeviceToDevice),
          endAt(call, copy.from, copy.extent, way == DeviceToHost || way == DeviceToDevice)};
}

void addUse(Work& work, const End& end, Mode mode) {
  const char* label = mode == Mode::Read ? "the source" : "the destination";
  if (end.place.block) work.uses.push_back({end.place.block, mode, end.bytes, label});
}

// With `readsSourceNow`, the work has the bytes that the source has during the call.
Work copyWork(ApiCall& call, const End& to, End from, const Extent& extent, bool readsSourceNow) {
  Work work{Work::Type::Copy};
  addUse(work, from, Mode::Read);
  addUse(work, to, Mode::Write);
  if (!call.isVirtual()) return work;
  const std::span read(from.place.deviceView, from.bytes.span().size());
  if (!from.place.block && to.place.kind >= MemoryKind::Managed && isInFileMapping(read))
    Tally::mappedBytesUnstaged += read.size();
  const auto move = [extent](const End& target, const End& source) {
    forEachRow(extent, [&](size_t row, size_t slice) {
      std::memmove(target.row(row, slice), source.row(row, slice), extent.width);
    });
  };
  std::shared_ptr<std::vector<std::byte>> staging;
  if (readsSourceNow) {
    const size_t sliceSize = extent.width * extent.height;
    staging = std::make_shared<std::vector<std::byte>>(sliceSize * extent.depth);
    End staged{
        {{}, 0, MemoryKind::Pageable, staging->data()}, {nullptr, extent.width, sliceSize}, {}};
    move(staged, from);
    from = std::move(staged);
  }
  work.run = [move, to, from, staging] { move(to, from); };
  return work;
}

// The host waits either for the work that was before a copy, or for the copy too.
enum class HostWait : uint8_t { None, ForEarlierWork, ForCopy };

HostWait hostWaitFor(const ApiCall& call, MemoryKind to, MemoryKind from, bool isAsynchronous) {
  using enum MemoryKind;
  if (to == Pageable || (from == Pageable && to <= Pinned)) return HostWait::ForCopy;
  // CUDA calls every copy within the host synchronous. HIP queues one between pinned memory.
  if (to <= Pinned && from <= Pinned && !call.isHip()) return HostWait::ForCopy;
  if (isAsynchronous || (to == Device && from == Device)) return HostWait::None;
  // CUDA returns once it has staged a pageable source, and the transfer may still be under way.
  return from == Pageable && to == Device && !call.isHip() ? HostWait::ForEarlierWork
                                                           : HostWait::ForCopy;
}

void submitAsGiven(ApiCall& call, const Copy& copy, OnStream on) {
  std::vector<FencedEvent> awaited;
  call.model().locked([&](Model& model) {
    const auto stream = model.streams.at(call, on.stream);
    const auto [to, from] = endsOf(call, copy);
    if (const auto& capture = stream->captured.capture) {
      if (!on.isAsynchronous) capture->fail(call, Code::StreamCaptureUnsupported);
      return model.submit(call, *stream, copyWork(call, to, from, copy.extent, false));
    }
    const HostWait wait = hostWaitFor(call, to.place.kind, from.place.kind, on.isAsynchronous);
    const bool readsSourceNow =
        from.place.kind == MemoryKind::Pageable && wait != HostWait::ForCopy;
    model.streams.followDefault(call, *stream);
    if (wait == HostWait::ForEarlierWork) awaited.push_back(stream->tail());
    model.submitInOrder(call, *stream, copyWork(call, to, from, copy.extent, readsSourceNow));
    if (wait == HostWait::ForCopy) awaited.push_back(stream->tail());
  });
  waitOnHost(call, awaited);
}

// An upload that reads pinned memory after the call has returned.
struct ExposedUpload {
  std::shared_ptr<RuntimeStream> stream;
  End from;
  bool isBeingWritten;
};

std::optional<ExposedUpload> exposedUploadOf(ApiCall& call, const Copy& copy, OnStream on) {
  return call.model().locked([&](Model& model) -> std::optional<ExposedUpload> {
    const auto stream = model.streams.at(call, on.stream);
    const auto [to, from] = endsOf(call, copy);
    const MemoryKind kind = from.place.kind;
    if (stream->captured.capture ||
        (kind != MemoryKind::Pinned && kind != MemoryKind::Registered) ||
        from.place.block->isFreed || hostWaitFor(call, to.place.kind, kind, true) != HostWait::None)
      return std::nullopt;
    ringOf(model, *stream);
    return ExposedUpload{stream, from, from.place.block->hasPendingWriter(from.bytes.span())};
  });
}

}  // namespace

Work workOf(ApiCall& call, const Copy& copy) {
  if (isEmpty(copy.extent)) return {Work::Type::Copy};
  const auto [to, from] = endsOf(call, copy);
  return copyWork(call, to, from, copy.extent, false);
}

void submitCopy(ApiCall& call, Copy copy, OnStream on, const void** sourceArgument) {
  if (isEmpty(copy.extent)) return;
  if (isUploadingPiece()) return submitAsGiven(call, copy, on);
  if (stageIfMapped(call, copy, on)) return;
  Model& model = call.model();
  const bool protects = on.isAsynchronous && model.inputs() != Inputs::Direct;
  const auto upload = protects ? exposedUploadOf(call, copy, on) : std::nullopt;
  if (!upload) return submitAsGiven(call, copy, on);
  if (model.awaitsHostFunction()) {
    model.tally.count(Unstaged::HostFunction);
    return submitAsGiven(call, copy, on);
  }

  if (model.inputs() != Inputs::Sync) {
    const std::span source(upload->from.place.deviceView, upload->from.bytes.span().size());
    const auto fromSlot = [&](const void* slot) {
      *sourceArgument = copy.from.address = slot;
      submitAsGiven(call, copy, on);
      ++model.tally.uploadsInRing;
    };
    if (upload->isBeingWritten || !sourceArgument) {
      model.tally.count(upload->isBeingWritten ? Unstaged::DeviceWrites
                                               : Unstaged::ThreeDimensions);
    } else if (upload->stream->ring->stage(call, source, fromSlot)) {
      return;
    } else {
      model.tally.count(Unstaged::NoSlot);
    }
  }
  submitAsGiven(call, copy, on);
  waitForStream(call, *upload->stream);
}

Work workOf(ApiCall& call, const Fill& fill) {
  Work work{Work::Type::Fill};
  if (isEmpty(fill.extent)) return work;
  const End to = endAt(call, fill.to, fill.extent, true);
  call.require(to.place.kind != MemoryKind::Pageable &&
               addressOf(fill.to.address) % fill.valueSize == 0);
  addUse(work, to, Mode::Write);
  work.run = [to, fill] {
    forEachRow(fill.extent, [&](size_t row, size_t slice) {
      std::byte* start = to.row(row, slice);
      if (fill.valueSize == 1)
        return void(std::memset(start, static_cast<int>(fill.value), fill.extent.width));
      for (size_t at = 0; at < fill.extent.width; at += fill.valueSize)
        std::memcpy(start + at, &fill.value, fill.valueSize);
    });
  };
  return work;
}

void submitFill(ApiCall& call, const Fill& fill, OnStream on) {
  if (isEmpty(fill.extent)) return;
  std::vector<FencedEvent> awaited;
  call.model().locked([&](Model& model) {
    const auto stream = model.streams.at(call, on.stream);
    Work work = workOf(call, fill);
    // Even the blocking call returns at once, unless the host can see the memory.
    const bool waits = !on.isAsynchronous && !work.uses.empty() && work.uses[0].block->isOnHost();
    model.submit(call, *stream, std::move(work));
    if (waits && !stream->captured.capture) awaited.push_back(stream->tail());
  });
  waitOnHost(call, awaited);
}

}  // namespace hostfence::runtime
