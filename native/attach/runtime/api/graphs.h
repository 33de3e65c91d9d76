#pragma once

#include <utility>

#include "attach/runtime/api/copies.h"
#include "attach/runtime/api/order.h"

namespace hostfence::runtime::api {

inline void beginCapture(ApiCall& call, Handle handle, int /*mode*/) {
  call.forward();
  call.model().locked([&](Model& model) {
    const auto stream = model.streams.at(call, handle);
    call.require(stream->facts.handle != nullptr, Code::StreamCaptureUnsupported);
    call.require(!stream->captured.capture, Code::IllegalState);
    stream->captured = {std::make_shared<Capture>(), {}};
    stream->captured.capture->streams.push_back(stream);
  });
}

// The capture ends even if the call fails.
inline void endCapture(ApiCall& call, Handle handle, Handle* output) {
  const auto realCode = static_cast<Code>(call.forwardForResult());
  call.model().locked([&](Model& model) {
    const auto stream = model.streams.at(call, handle);
    const auto capture = stream->captured.capture;
    call.require(capture != nullptr, Code::IllegalState);
    call.require(capture->streams.front() == stream, Code::StreamCaptureUnmatched);
    const bool isJoined = capture->isJoined();
    capture->end();
    if (realCode != Code::Success) return;
    if (call.isVirtual()) {
      give(call, output, nullptr);
      call.require(!capture->hasFailed, Code::StreamCaptureInvalidated);
      call.require(isJoined, Code::StreamCaptureUnjoined);
      *output = capture->graphHandle;
    }
    model.graphs[*output] = std::move(capture->graph);
  });
}

inline void captureInfo(ApiCall& call, Handle stream, int* status, unsigned long long* id) {
  call.model().locked([&](Model& model) {
    const auto capture = model.streams.at(call, stream)->captured.capture;
    give(call, status, !capture ? 0 : capture->hasFailed ? 2 : 1);
    if (id && capture) *id = addressOf(capture->graphHandle);
  });
}

inline void isCapturing(ApiCall& call, Handle stream, int* status) {
  captureInfo(call, stream, status, nullptr);
}

// The graph's handle is valid only once the capture has ended.
inline void captureInfoWithGraph(ApiCall& call, Handle stream, int* status, unsigned long long* id,
                                 Handle* graph, const Handle** nodes) {
  unsigned long long own = 0;
  captureInfo(call, stream, status, &own);
  if (nodes && own != 0) call.unsupported("asking for the nodes of a capture");
  if (id) *id = own;
  if (graph) *graph = reinterpret_cast<Handle>(own);
}

// The mode decides which calls of other threads spoil a capture. The virtual runtime allows all.
inline void exchangeCaptureMode(ApiCall& call, int* mode) {
  static constinit thread_local int current = 0;
  call.require(mode != nullptr);
  std::swap(*mode, current);
}

inline void createGraph(ApiCall& call, Handle* output, unsigned /*flags*/) {
  const Handle graph = created(call, output);
  call.model().locked([&](Model& model) { model.graphs[graph] = {}; });
}

inline void cloneGraph(ApiCall& call, Handle* output, Handle original) {
  const Handle clone = created(call, output);
  call.model().locked([&](Model& model) {
    Graph graph = model.graphs.require(call, original);
    for (Graph::Node& node : graph.nodes) node.handle = call.isVirtual() ? newHandle() : nullptr;
    model.graphs[clone] = std::move(graph);
  });
}

inline void destroyGraph(ApiCall& call, Handle graph) {
  call.model().locked([&](Model& model) { call.require(model.graphs.erase(graph) > 0); });
}

inline size_t nodeIn(ApiCall& call, const Graph& graph, Handle node) {
  const std::optional<size_t> position = graph.positionOf(node);
  if (!position) call.refuse(Code::InvalidValue);
  return *position;
}

// The arguments that every call which adds a node starts with.
struct NewNode {
  Handle* output;
  Handle graph;
  const Handle* after;
  size_t count;

  template <typename MakeWork>
  void add(ApiCall& call, MakeWork makeWork) const {
    call.require(after || count == 0);
    Graph::Node node = call.model().locked([&](Model& model) {
      Graph::Node made{makeWork(), {}, nullptr};
      for (const Handle earlier : std::span(after, count))
        made.after.push_back(nodeIn(call, model.graphs.require(call, graph), earlier));
      return made;
    });
    node.handle = created(call, output);
    call.model().locked(
        [&](Model& model) { model.graphs.require(call, graph).nodes.push_back(std::move(node)); });
  }
};

struct CudaKernelNode {
  const void* function;
  Grid blocks;
  Grid threads;
  unsigned sharedBytes;
  void** arguments;
  void** extra;
};

struct HipKernelNode {
  Grid threads;
  void** extra;
  const void* function;
  Grid blocks;
  void** arguments;
  unsigned sharedBytes;
};

template <typename Node>
Work workOfKernel(ApiCall& call, const Node* node) {
  if (!node) call.refuse(Code::InvalidValue);
  return workOf(call,
                Launch{node->function, node->blocks, node->threads, node->arguments, node->extra});
}

template <typename Node>
void addKernelNode(ApiCall& call, Handle* output, Handle graph, const Handle* after, size_t count,
                   const Node* node) {
  NewNode{output, graph, after, count}.add(call, [&] { return workOfKernel(call, node); });
}

inline void addCopyNode(ApiCall& call, Handle* output, Handle graph, const Handle* after,
                        size_t count, const Copy3d* given) {
  NewNode{output, graph, after, count}.add(call, [&] { return workOf(call, copyOf(call, given)); });
}

inline void addFlatCopyNode(ApiCall& call, Handle* output, Handle graph, const Handle* after,
                            size_t count, void* to, const void* from, size_t size,
                            Direction direction) {
  NewNode{output, graph, after, count}.add(
      call, [&] { return workOf(call, Copy{{to}, {from}, {size}, direction}); });
}

struct CudaFillNode {
  void* to;
  size_t pitch;
  unsigned value;
  unsigned valueSize;
  size_t width;
  size_t height;
};

struct HipFillNode {
  void* to;
  unsigned valueSize;
  size_t height;
  size_t pitch;
  unsigned value;
  size_t width;
};

template <typename Node>
void addFillNode(ApiCall& call, Handle* output, Handle graph, const Handle* after, size_t count,
                 const Node* node) {
  if (!node || (node->valueSize != 1 && node->valueSize != 2 && node->valueSize != 4))
    call.refuse(Code::InvalidValue);
  const Fill fill{{node->to, node->pitch},
                  {node->width * node->valueSize, node->height},
                  node->value,
                  node->valueSize};
  NewNode{output, graph, after, count}.add(call, [&] { return workOf(call, fill); });
}

struct HostNode {
  HostCallback callback;
  void* data;
};

inline void addHostNode(ApiCall& call, Handle* output, Handle graph, const Handle* after,
                        size_t count, const HostNode*& node) {
  if (!node || !node->callback) call.refuse(Code::InvalidValue);
  const HostNode* const given = node;
  HostNode wrapped{runHostFunction, nullptr};
  NewNode{output, graph, after, count}.add(call, [&] {
    Work work = workOf(call, [own = *given] { own.callback(own.data); });
    wrapped.data = work.hostFunction.get();
    node = &wrapped;
    return work;
  });
}

inline void addEmptyNode(ApiCall& call, Handle* output, Handle graph, const Handle* after,
                         size_t count) {
  NewNode{output, graph, after, count}.add(call, [] { return Work(); });
}

inline void addEdges(ApiCall& call, Handle handle, const Handle* from, const Handle* to,
                     size_t count) {
  call.require((from && to) || count == 0);
  call.model().locked([&](Model& model) {
    Graph& graph = model.graphs.require(call, handle);
    for (size_t i = 0; i < count; ++i)
      graph.nodes[nodeIn(call, graph, to[i])].after.push_back(nodeIn(call, graph, from[i]));
  });
}

inline void addEdgesWithData(ApiCall& call, Handle graph, const Handle* from, const Handle* to,
                             const void* data, size_t count) {
  if (data) call.unsupported("a graph's edges with data");
  addEdges(call, graph, from, to, count);
}

inline void listNodes(ApiCall& call, Handle graph, Handle* nodes, size_t* count) {
  call.require(count != nullptr);
  call.model().locked([&](Model& model) {
    const std::vector<Graph::Node>& all = model.graphs.require(call, graph).nodes;
    for (size_t i = 0; nodes && i < *count; ++i)
      nodes[i] = i < all.size() ? all[i].handle : nullptr;
    *count = nodes ? std::min(*count, all.size()) : all.size();
  });
}

inline void nodeType(ApiCall& call, Handle node, int* type) {
  call.model().locked([&](Model& model) {
    for (const auto& [handle, graph] : model.graphs) {
      if (const auto position = graph.positionOf(node))
        return give(call, type, static_cast<int>(graph.nodes[*position].work.type));
    }
    call.refuse(Code::InvalidValue);
  });
}

inline void instantiate(ApiCall& call, Handle* output, Handle graph, unsigned long long /*flags*/) {
  const Handle executable = created(call, output);
  call.model().locked([&](Model& model) {
    model.executables.insert_or_assign(executable,
                                       ExecutableGraph(call, model.graphs.require(call, graph)));
  });
}

inline void instantiateWithLog(ApiCall& call, Handle* output, Handle graph, Handle* /*node*/,
                               char* /*log*/, size_t /*room*/) {
  instantiate(call, output, graph, 0);
}

inline void updateExecutableWithNode(ApiCall& call, Handle executable, Handle graph, Handle* node,
                                     int* result) {
  constexpr int kShapeChanged = 2;
  call.forward();
  const bool fits = call.model().locked([&](Model& model) {
    const Graph& newer = model.graphs.require(call, graph);
    ExecutableGraph& own = model.executables.require(call, executable);
    if (own.update(newer)) return true;
    // A real runtime has the last word on which shapes fit.
    if (!call.isVirtual()) own.replace(call, newer);
    return false;
  });
  if (!call.isVirtual()) return;
  give(call, node, nullptr);
  give(call, result, fits ? 0 : kShapeChanged);
  call.require(fits, Code::GraphExecUpdateFailure);
}

struct UpdateResult {
  int result;
  Handle node;
  Handle fromNode;
};

inline void updateExecutable(ApiCall& call, Handle executable, Handle graph, UpdateResult* output) {
  give(call, output, {});
  updateExecutableWithNode(call, executable, graph, &output->node, &output->result);
}

template <typename Node>
void updateKernelNode(ApiCall& call, Handle executable, Handle handle, const Node* node) {
  call.forward();
  call.model().locked([&](Model& model) {
    Graph& graph = model.executables.require(call, executable).graph();
    Work& work = graph.nodes[nodeIn(call, graph, handle)].work;
    call.require(work.type == Work::Type::Kernel);
    work = workOfKernel(call, node);
  });
}

inline void launchGraph(ApiCall& call, Handle executable, Handle stream) {
  submitGraph(call, executable, stream);
}

// A launch that is pending goes on.
inline void destroyExecutable(ApiCall& call, Handle executable) {
  call.model().locked([&](Model& model) {
    model.executables.require(call, executable).closeBranches();
    model.executables.erase(executable);
  });
}

}  // namespace hostfence::runtime::api
