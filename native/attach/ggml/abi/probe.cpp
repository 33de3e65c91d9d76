#include "attach/ggml/abi/api.h"

#include <algorithm>
#include <string_view>
#include <utility>

#include "attach/ggml/graph/use_counts.h"

namespace hostfence::ggml {
namespace {

#define HOSTFENCE_SLOT(Table, member) (offsetof(Table, member) / sizeof(void*))
#define HOSTFENCE_BIT(Table, member) (AbsentSlots{1} << HOSTFENCE_SLOT(Table, member))

constexpr AbsentSlots kTypeMany = HOSTFENCE_BIT(BufferTypeTable, allocateMany) |
                                  HOSTFENCE_BIT(BufferTypeTable, allocatedSizeOfMany);
constexpr AbsentSlots kBufferMany = HOSTFENCE_BIT(BufferTable, setMany) |
                                    HOSTFENCE_BIT(BufferTable, getMany) |
                                    HOSTFENCE_BIT(BufferTable, copyMany);
constexpr AbsentSlots kBuffer2d =
    HOSTFENCE_BIT(BufferTable, set2d) | HOSTFENCE_BIT(BufferTable, get2d);
constexpr AbsentSlots kBackend2d =
    HOSTFENCE_BIT(BackendTable, set2dAsync) | HOSTFENCE_BIT(BackendTable, get2dAsync);

// A table of any other size has a slot that hostfence would not hook, and whose work it would miss.
constexpr auto kKnown = std::to_array<Layout>({
    {2, kTypeMany, kBufferMany | kBuffer2d, kBackend2d},  // From September 2025.
    {2, kTypeMany, kBufferMany, 0},                       // From 0.10.
    {3, 0, kBufferMany, 0},
    {3, 0, 0, 0},  // 0.29.
});

using Word = uintptr_t;
constexpr size_t kRulerWords = 64;
using Ruler = std::array<Word, kRulerWords>;

void require(bool holds, const std::string& difference) {
  if (!holds) throw UnknownLayout(difference);
}

template <typename Function>
Function* need(Symbols& symbols, const char* name) {
  auto* function = symbols.get<Function>(name);
  require(symbols.missing().empty(), "it has no " + symbols.missing());
  return function;
}

// Each word of the ruler holds its own number, so a getter tells which it read.
size_t wordReadBy(Symbols& symbols, const char* getter) {
  Ruler ruler{};
  for (size_t i = 0; i < ruler.size(); ++i) ruler[i] = i;
  return need<Word(const Ruler*)>(symbols, getter)(&ruler);
}

Layout identifyTables(Symbols& symbols) {
  const size_t typeEnd = wordReadBy(symbols, "ggml_backend_buft_get_device");
  const size_t bufferEnd = wordReadBy(symbols, "ggml_backend_buffer_get_type");
  const size_t backendEnd = wordReadBy(symbols, "ggml_backend_get_device");
  const size_t deviceEnd = wordReadBy(symbols, "ggml_backend_dev_backend_reg");
  const auto* known = std::find_if(kKnown.begin(), kKnown.end(), [&](const Layout& candidate) {
    return typeEnd == wordOf<BufferType>(kSlots<BufferType>, candidate) &&
           bufferEnd == wordOf<Buffer>(kSlots<Buffer>, candidate) &&
           backendEnd == wordOf<Backend>(kSlots<Backend>, candidate);
  });
  require(known != kKnown.end() && deviceEnd == HOSTFENCE_SLOT(Dev, registry),
          "its tables have " + std::to_string(typeEnd) + ", " + std::to_string(bufferEnd) + ", " +
              std::to_string(backendEnd - 1) + " and " + std::to_string(deviceEnd) + " slots");
  const size_t size = bufferEnd + HOSTFENCE_SLOT(BufferFields, size);
  require(wordReadBy(symbols, "ggml_backend_buffer_get_size") == size &&
              wordReadBy(symbols, "ggml_backend_buffer_get_usage") == size + 1,
          "a buffer's fields have moved");
  return *known;
}

// Two small tensors, and a graph that adds one to a view of the other.
class Specimen {
 public:
  explicit Specimen(Symbols& symbols) : free_(need<void(void*)>(symbols, "ggml_free")) {
    struct Parameters {
      size_t size;
      void* memory;
      bool withoutData;
    };
    const auto create = need<Tensor*(void*, int, int64_t)>(symbols, "ggml_new_tensor_1d");
    const auto view = need<Tensor*(void*, Tensor*, int64_t, size_t)>(symbols, "ggml_view_1d");
    const auto add = need<Tensor*(void*, Tensor*, Tensor*)>(symbols, "ggml_add");
    const auto createGraph = need<Graph*(void*, size_t, bool)>(symbols, "ggml_new_graph_custom");
    const auto expand = need<void(Graph*, Tensor*)>(symbols, "ggml_build_forward_expand");
    context_ = need<void*(Parameters)>(symbols, "ggml_init")({size_t{1} << 16, nullptr, false});
    term = create(context_, kTypeF32, 2);
    root = create(context_, kTypeF32, 3);
    part = view(context_, root, 2, sizeof(float));
    sum = add(context_, term, part);
    graph = createGraph(context_, 8, false);
    expand(graph, sum);
  }
  ~Specimen() { free_(context_); }
  Specimen(const Specimen&) = delete;
  Specimen& operator=(const Specimen&) = delete;

  Tensor* term;
  Tensor* root;
  Tensor* part;
  Tensor* sum;
  Graph* graph;

 private:
  void (*free_)(void*);
  void* context_;
};

void checkDescriptors(Symbols& symbols, const Specimen& made, Layout& found) {
  const auto nameOf = need<const char*(const Tensor*)>(symbols, "ggml_get_name");
  const auto dataOf = need<std::byte*(const Tensor*)>(symbols, "ggml_get_data");
  const Tensor& sum = *made.sum;
  require(sum.shape[0] == 2 && sum.stride[1] == 2 * sizeof(float) && sum.sources[0] == made.term &&
              sum.sources[1] == made.part && made.part->viewRoot == made.root &&
              sum.data == dataOf(&sum) && nameOf(&sum) == sum.name &&
              std::string_view(api().opName(sum.op)) == "ADD",
          "a tensor's fields have moved");
  found.hasComputeFlag = (sum.flags & kComputeFlag) != 0;

  // A graph's nodes lie right behind it.
  const Graph& graph = *made.graph;
  const auto size = reinterpret_cast<Word>(graph.nodes) - reinterpret_cast<Word>(&graph);
  found.hasGraphUid = size == sizeof(Graph);
  require((found.hasGraphUid || size == offsetof(Graph, uid)) && graph.nodeCount == 2 &&
              graph.nodes[1] == made.sum && graph.leafCount == 2 && graph.hashSize > 8,
          "a graph's fields have moved");
  found.hasUseCounts = useCountOf(graph, made.term) == 1 && useCountOf(graph, made.root) == 1 &&
                       useCountOf(graph, made.part) == 1 && useCountOf(graph, made.sum) == 0;
}

constinit size_t wordCalled = 0;

template <size_t kWord>
Word noteCall() {
  wordCalled = kWord;
  return reinterpret_cast<Word>(&wordCalled);  // ggml insists on some results being non-null.
}

// A fork may move slots and keep their number. In this object every word is a function that tells
// when it is called.
void checkSlots(Symbols& symbols, const Specimen& made, const Layout& found) {
  Ruler object = []<size_t... kWords>(std::index_sequence<kWords...>) {
    return Ruler{reinterpret_cast<Word>(&noteCall<kWords>)...};
  }(std::make_index_sequence<kRulerWords>());
  Event event{reinterpret_cast<Dev*>(&object), nullptr};
  made.term->buffer = made.sum->buffer = reinterpret_cast<Buffer*>(&object);
  const auto expect = [&](size_t word, const char* function, auto... arguments) {
    wordCalled = kRulerWords;
    need<void(decltype(arguments)...)>(symbols, function)(arguments...);
    require(wordCalled == word, std::string("the slot of ") + function + " has moved");
  };
#define HOSTFENCE_WORD(Object, member) \
  wordOf<Object>(HOSTFENCE_SLOT(Shape<Object>::Table, member), found)

  Ruler* const it = &object;
  Tensor* const tensor = made.term;
  std::byte* const data = made.root->data;
  constexpr size_t kStart = 0;
  constexpr size_t kSize = 4;
  expect(HOSTFENCE_WORD(BufferType, name), "ggml_backend_buft_name", it);
  expect(HOSTFENCE_WORD(BufferType, allocate), "ggml_backend_buft_alloc_buffer", it, kSize);
  expect(HOSTFENCE_WORD(BufferType, alignment), "ggml_backend_buft_get_alignment", it);
  expect(HOSTFENCE_WORD(BufferType, isHost), "ggml_backend_buft_is_host", it);

  expect(HOSTFENCE_WORD(Buffer, base), "ggml_backend_buffer_get_base", it);
  expect(HOSTFENCE_WORD(Buffer, fill), "ggml_backend_tensor_memset", tensor, 0, kStart, kSize);
  expect(HOSTFENCE_WORD(Buffer, set), "ggml_backend_tensor_set", tensor, data, kStart, kSize);
  expect(HOSTFENCE_WORD(Buffer, get), "ggml_backend_tensor_get", tensor, data, kStart, kSize);
  expect(HOSTFENCE_WORD(Buffer, clear), "ggml_backend_buffer_clear", it, 0);

  expect(HOSTFENCE_WORD(Backend, free), "ggml_backend_free", it);
  expect(HOSTFENCE_WORD(Backend, setAsync), "ggml_backend_tensor_set_async", it, tensor, data,
         kStart, kSize);
  expect(HOSTFENCE_WORD(Backend, getAsync), "ggml_backend_tensor_get_async", it, tensor, data,
         kStart, kSize);
  expect(HOSTFENCE_WORD(Backend, synchronize), "ggml_backend_synchronize", it);
  expect(HOSTFENCE_WORD(Backend, compute), "ggml_backend_graph_compute_async", it, made.graph);
  expect(HOSTFENCE_WORD(Backend, recordEvent), "ggml_backend_event_record", &event, it);
  expect(HOSTFENCE_WORD(Backend, waitEvent), "ggml_backend_event_wait", it, &event);

  expect(HOSTFENCE_SLOT(DevTable, type), "ggml_backend_dev_type", it);
  expect(HOSTFENCE_SLOT(DevTable, createBackend), "ggml_backend_dev_init", it, data);
  expect(HOSTFENCE_SLOT(DevTable, hostBufferType), "ggml_backend_dev_host_buffer_type", it);
  expect(HOSTFENCE_SLOT(DevTable, supportsBufferType), "ggml_backend_dev_supports_buft", it, it);
  expect(HOSTFENCE_SLOT(DevTable, createEvent), "ggml_backend_event_new", it);
  expect(HOSTFENCE_SLOT(DevTable, freeEvent), "ggml_backend_event_free", &event);
  expect(HOSTFENCE_SLOT(DevTable, synchronizeEvent), "ggml_backend_event_synchronize", &event);
}

}  // namespace

Layout probeLayout(Symbols& symbols) {
  // Each step calls only what the steps before have made safe to call.
  Layout found = identifyTables(symbols);
  constexpr size_t kObjectHeader = 32;
  require(need<size_t()>(symbols, "ggml_tensor_overhead")() == sizeof(Tensor) + kObjectHeader,
          "a tensor has another size");
  const Specimen specimen(symbols);
  checkDescriptors(symbols, specimen, found);
  checkSlots(symbols, specimen, found);
  return found;
}

}  // namespace hostfence::ggml
