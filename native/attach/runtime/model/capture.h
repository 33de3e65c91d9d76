#pragma once

#include <algorithm>
#include <memory>
#include <utility>
#include <vector>

#include "attach/runtime/model/graph.h"
#include "attach/runtime/model/machine.h"

namespace hostfence::runtime {

// A graph that is being captured. Work on its streams becomes nodes, and is not submitted. Another
// stream joins it by waiting for an event that one of its streams has recorded.
struct Capture {
  Graph graph;
  const Handle graphHandle = newHandle();  // Only the virtual runtime gives this handle out.
  std::vector<std::shared_ptr<RuntimeStream>>
      streams;  // It began on the first, and ends with none.
  bool hasFailed = false;

  // A call that a capture does not allow also spoils the capture.
  [[noreturn]] void fail(ApiCall& call, Code code) {
    hasFailed = call.isVirtual();
    call.refuse(code);
  }

  void add(ApiCall& call, RuntimeStream& stream, Work work) {
    call.require(!hasFailed, Code::StreamCaptureInvalidated);
    std::vector<size_t> after = std::exchange(stream.captured.nodes, {graph.nodes.size()});
    graph.nodes.push_back(
        {std::move(work), std::move(after), call.isVirtual() ? newHandle() : nullptr});
  }

  void follow(ApiCall& call, const std::shared_ptr<RuntimeStream>& stream,
              const CaptureTail& event) {
    CaptureTail& own = stream->captured;
    if (!stream->facts.handle) fail(call, Code::StreamCaptureImplicit);
    if (own.capture && own.capture != event.capture) fail(call, Code::StreamCaptureMerge);
    if (!std::exchange(own.capture, event.capture)) streams.push_back(stream);
    for (const size_t node : event.nodes) {
      if (std::ranges::find(own.nodes, node) == own.nodes.end()) own.nodes.push_back(node);
    }
  }

  // Whether the first stream has waited for all of the work. A node depends on earlier ones only.
  bool isJoined() const {
    std::vector<bool> isFollowed(graph.nodes.size());
    for (const size_t node : streams.front()->captured.nodes) isFollowed[node] = true;
    for (size_t node = graph.nodes.size(); node-- > 0;) {
      if (!isFollowed[node]) return false;
      for (const size_t earlier : graph.nodes[node].after) isFollowed[earlier] = true;
    }
    return true;
  }

  // The caller of these two keeps the capture alive.
  void leave(RuntimeStream& stream) {
    if (streams.front().get() == &stream) return end();
    stream.captured = {};
    std::erase_if(streams, [&](const auto& own) { return own.get() == &stream; });
  }

  void end() {
    for (const auto& stream : std::exchange(streams, {})) stream->captured = {};
  }
};

}  // namespace hostfence::runtime
