#include "core/trace/trace_writer.h"

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "core/report/report.h"

namespace hostfence {
namespace {

json::Object& addStride(json::Object& object, Stride stride) {
  return object.number("stride", stride.step).number("count", stride.count);
}

void addGuard(json::Object& object, BufferId buffer, std::span<const Finding> findings) {
  const auto found = std::find_if(findings.begin(), findings.end(), [&](const Finding& finding) {
    return finding.bufferId == buffer && finding.guard != GuardKind::None;
  });
  if (found != findings.end()) object.text("guard", nameOf(found->guard));
}

}  // namespace

TraceWriter::TraceWriter(TraceFile file, bool hasStreamFrees) : file_(std::move(file)) {
  file_.append(json::Object().text("op", "header").number("version", hasStreamFrees ? 2 : 1).str());
}

void TraceWriter::addBuffer(BufferId buffer, const std::string& name, uint64_t size) {
  std::string key = "b" + std::to_string(static_cast<uint64_t>(buffer));
  if (!spareKeys_.empty()) {
    key = std::move(spareKeys_.back());
    spareKeys_.pop_back();
  }
  file_.append(json::Object()
                   .text("op", "alloc")
                   .text("buffer", key)
                   .number("size", size)
                   .text("name", name)
                   .str());
  buffers_[buffer].key = std::move(key);
}

void TraceWriter::forgetBuffer(BufferId buffer) {
  auto node = buffers_.extract(buffer);
  if (node && node.mapped().isFreed) spareKeys_.push_back(std::move(node.mapped().key));
}

void TraceWriter::addStream(StreamId stream, const std::string& name) {
  std::string key = name;
  while (lowered(key) == "host" || !streamKeys_.insert(key).second) {
    key += "~" + std::to_string(static_cast<uint32_t>(stream));
  }
  streams_[stream] = {std::move(key), name};
}

void TraceWriter::access(StreamId on, std::span<const Access> accesses, const Call& call,
                         const Notes& notes) {
  json::Object line;
  if (accesses.size() == 1 && accesses[0].mode == Mode::Free) {
    Buffer& buffer = buffers_.at(accesses[0].buffer);
    buffer.isFreed = buffer.isFreed || !notes.refused;
    line = on == kHost ? json::Object().text("op", "free") : startLine("free", on);
    addGuard(line.text("buffer", buffer.key), accesses[0].buffer, notes.findings);
  } else {
    line = startLine("access", on);
    std::vector<std::string> reads;
    std::vector<std::string> writes;
    std::string order;
    for (const Access& access : accesses) {
      (access.mode == Mode::Read ? reads : writes).push_back(rangeOf(access, notes.findings));
      order += access.mode == Mode::Read ? 'r' : 'w';
    }
    if (!reads.empty()) line.nested("reads", json::array(reads));
    if (!writes.empty()) line.nested("writes", json::array(writes));
    if (!std::is_sorted(order.begin(), order.end())) line.text("order", order);
  }
  if (notes.refused) line.flag("refused", true);
  if (notes.raw) line.flag("raw", true);
  if (notes.previousCall) {
    json::Object previous;
    line.nested("after", addCall(previous, *notes.previousCall).str());
  }
  file_.append(addCall(line, call).str());
}

uint64_t TraceWriter::record(StreamId stream) {
  file_.append(startLine("record", stream).text("event", "e" + std::to_string(++events_)).str());
  return events_;
}

void TraceWriter::wait(StreamId on, uint64_t event) {
  file_.append(startLine("wait", on).text("event", "e" + std::to_string(event)).str());
}

json::Object TraceWriter::startLine(const char* op, StreamId on) const {
  json::Object line;
  line.text("op", op);
  if (on == kHost) return line.text("on", "host");
  const Stream& stream = streams_.at(on);
  line.text("on", stream.key);
  if (stream.key != stream.name) line.text("onName", stream.name);
  return line;
}

std::string TraceWriter::rangeOf(const Access& access, std::span<const Finding> findings) const {
  const Footprint& footprint = access.footprint;
  json::Object range;
  range.text("buffer", buffers_.at(access.buffer).key)
      .number("offset", footprint.span().begin)
      .number("size", footprint.pieceSize());
  const std::span<const Stride> strides = footprint.strides();
  if (!strides.empty()) addStride(range, strides[0]);
  if (strides.size() > 1) {
    std::vector<std::string> further;
    for (const Stride stride : strides.subspan(1)) {
      json::Object dimension;
      further.push_back(addStride(dimension, stride).str());
    }
    range.nested("strides", json::array(further));
  }
  if (footprint.approximate()) range.flag("approximate", true);
  if (!access.label.empty()) range.text("label", access.label.text());
  if (!access.op.empty()) range.text("by", access.op.text());
  if (access.tensor) range.text("tensor", *access.tensor);
  addGuard(range, access.buffer, findings);
  return range.str();
}

}  // namespace hostfence
