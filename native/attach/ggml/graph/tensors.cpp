#include "attach/ggml/graph/tensors.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <stdexcept>
#include <string_view>

#include "attach/ggml/abi/api.h"

namespace hostfence::ggml {
namespace {

constexpr int kNoSource = -1;

struct OpRule {
  std::string_view name;
  bool touchesMemory = true;
  int destination = kNoSource;  // A source that only names where the result goes.
  int indexedSource = kNoSource;
  bool indexedResult = false;
};

// Any other op reads all of each source and writes all of its result.
constexpr auto kRules = std::to_array<OpRule>({
    {.name = "NONE", .touchesMemory = false},
    {.name = "VIEW", .touchesMemory = false},
    {.name = "RESHAPE", .touchesMemory = false},
    {.name = "PERMUTE", .touchesMemory = false},
    {.name = "TRANSPOSE", .touchesMemory = false},
    {.name = "CPY", .destination = 1},
    {.name = "SET_ROWS", .destination = 2, .indexedResult = true},
    // In place, these write only a window of their result, which their parameters describe.
    {.name = "SET", .indexedResult = true},
    {.name = "ACC", .indexedResult = true},
    {.name = "GET_ROWS", .indexedSource = 0},
    {.name = "MUL_MAT_ID", .indexedSource = 0},
    {.name = "ADD_ID", .indexedSource = 1},
});

OpRule ruleNamed(const char* name) {
  const auto* rule = std::find_if(kRules.begin(), kRules.end(),
                                  [&](const OpRule& known) { return known.name == name; });
  return rule == kRules.end() ? OpRule{.name = name} : *rule;
}

// Ops are numbered differently in each ggml, and it does not say how many it has.
OpRule ruleOf(int op) {
  static constinit std::array<std::atomic<const OpRule*>, 256> known{};
  if (static_cast<size_t>(op) >= known.size()) return ruleNamed(api().opName(op));
  std::atomic<const OpRule*>& rule = known[static_cast<size_t>(op)];
  if (!rule) {
    auto* made = new OpRule(ruleNamed(api().opName(op)));
    if (const OpRule* none = nullptr; !rule.compare_exchange_strong(none, made)) delete made;
  }
  return *rule;
}

bool isEmpty(const Tensor& tensor) {
  return std::find(std::begin(tensor.shape), std::end(tensor.shape), 0) != std::end(tensor.shape);
}

std::string_view nameOf(const Tensor& tensor) {
  return {tensor.name, strnlen(tensor.name, sizeof tensor.name)};
}

}  // namespace

Buffer* bufferOf(const Tensor& tensor) { return rootOf(tensor)->buffer; }

bool isOnHost(const Tensor& tensor) { return api().isHost(fieldsOf(bufferOf(tensor)).type); }

bool isPinned(Buffer* buffer) {
  BufferType* type = fieldsOf(buffer).type;
  Dev* device = fieldsOf(type).device;
  return device && device->table.type(device) != DevType::Cpu && api().isHost(type);
}

Range hostAddressesOf(Buffer* buffer) {
  const BufferFields& fields = fieldsOf(buffer);
  if (!tableOf(buffer).base || !api().isHost(fields.type)) return {};
  const auto base = reinterpret_cast<uintptr_t>(api().base(buffer));
  return {base, base + fields.size};
}

uint64_t offsetIn(Buffer* buffer, const std::byte* address) {
  return static_cast<uint64_t>(address - api().base(buffer));
}

void refuseAsOutside(const Tensor& tensor) {
  std::string label;
  appendLabel(label, tensor);
  throw std::out_of_range(label + " is not within its buffer");
}

Footprint footprintOf(const Tensor& tensor) {
  std::array<Stride, 4> strides{};
  for (size_t i = 0; i < strides.size(); ++i) {
    strides[i] = {tensor.stride[i], static_cast<uint64_t>(tensor.shape[i])};
  }
  // A quantized row is a run of blocks.
  const auto block = static_cast<uint64_t>(api().blockSize(tensor.type));
  if (block > 1) strides[0].count /= block;
  const uint64_t offset = offsetIn(bufferOf(tensor), tensor.data);
  if (static_cast<int64_t>(offset) < 0) refuseAsOutside(tensor);
  return {offset, api().typeSize(tensor.type), strides};
}

Range addressesOf(const Tensor& tensor) {
  return addressesOf(tensor.data, footprintOf(tensor).span().size());
}

void appendLabel(std::string& text, const Tensor& tensor) {
  const std::string_view name = nameOf(tensor);
  text += name;
  // ggml names a view after its root, until the program renames it.
  if (!tensor.viewRoot || name.starts_with(nameOf(*tensor.viewRoot))) return;
  text.append(" (view of ").append(nameOf(*tensor.viewRoot)).append(")");
}

std::string describeTensor(const Tensor& tensor, const Tensor* consumer) {
  size_t rank = std::size(tensor.shape);
  while (rank > 1 && tensor.shape[rank - 1] == 1) --rank;
  std::string text = api().elementName(tensor.type);
  for (size_t i = 0; i < rank; ++i)
    text.append(i == 0 ? " [" : ", ") += std::to_string(tensor.shape[i]);
  text += (rootOf(tensor)->flags & kInputFlag) != 0 ? "], an input" : "]";
  if (consumer && !nameOf(*consumer).empty())
    text.append(", used for '").append(nameOf(*consumer)) += "'";
  return text;
}

bool isComputed(const Tensor& node) {
  const bool isSkipped = layout.hasComputeFlag && (node.flags & kComputeFlag) == 0;
  return ruleOf(node.op).touchesMemory && !isSkipped && !isEmpty(node);
}

void forEachUse(const Graph& graph, const std::function<void(const TensorUse&)>& visit) {
  const auto use = [&](const TensorUse& candidate) {
    const Tensor* tensor = candidate.tensor;
    if (tensor->data && bufferOf(*tensor) && !isEmpty(*tensor)) visit(candidate);
  };
  for (const Tensor* node : nodesOf(graph)) {
    if (!isComputed(*node)) continue;
    const OpRule rule = ruleOf(node->op);
    const std::string_view op = rule.name;
    int position = 0;
    for (const Tensor* source : node->sources) {
      if (source && position != rule.destination) {
        use({source, Mode::Read, position == rule.indexedSource, op, node});
      }
      ++position;
    }
    use({node, Mode::Write, rule.indexedResult, op});
  }
}

}  // namespace hostfence::ggml
