#include <set>

#include "addon/glue.h"
#include "device/virtual/host_kernels.h"

namespace hostfence::addon {
namespace {

using Info = Napi::CallbackInfo;

// TypeScript checks every range first. This second check is what stands between a slip there and
// a wild pointer here.
void requireWithin(uint64_t offset, uint64_t size, uint64_t available) {
  if (size > available || offset > available - size) {
    throw std::invalid_argument("a range is outside its buffer");
  }
}

// `addressOf` is given the operand and the number of bytes that it spans.
template <typename AddressOf>
Launch toLaunch(Napi::Value value, Module& module, AddressOf addressOf) {
  const auto toOperand = [&](Napi::Value described) {
    const auto object = described.As<Napi::Object>();
    const auto shape = toVector(object.Get("shape"), toCount);
    const auto strides = toVector(object.Get("strides"), toCount);
    kernels::Operand operand{};
    operand.type = static_cast<int>(toCount(object.Get("type")));
    std::array<Stride, 4> dimensions{};
    for (size_t i = 0; i < dimensions.size(); ++i) {
      dimensions[i] = {strides.at(i), shape.at(i)};
      operand.shape[i] = static_cast<kernels::Index>(shape[i]);
      operand.stride[i] = static_cast<kernels::Index>(strides[i]);
    }
    const Footprint footprint(0, operand.type == kernels::kF16 ? 2 : 4, dimensions);
    operand.data = reinterpret_cast<char*>(addressOf(object, footprint.span().end));
    return operand;
  };

  const auto object = value.As<Napi::Object>();
  const auto inputs = toVector(object.Get("inputs"), toOperand);
  const auto params = toVector(object.Get("params"), [](Napi::Value number) {
    return number.As<Napi::Number>().FloatValue();
  });
  Launch launch{module.kernel(toString(object.Get("kernel"))), {}, toCount(object.Get("items"))};
  launch.args.out = toOperand(object.Get("output"));
  std::copy_n(inputs.begin(), std::min(inputs.size(), std::size(launch.args.in)), launch.args.in);
  std::copy_n(params.begin(), std::min(params.size(), std::size(launch.args.param)),
              launch.args.param);
  return launch;
}

Napi::Value createProgram(const Info& info) {
  std::set<std::shared_ptr<Allocation>> memory;
  auto program = std::make_shared<Program>();
  program->launches = toVector(info[0], [&](Napi::Value launch) {
    const auto module = unwrap<Module>(launch.As<Napi::Object>().Get("module"));
    return toLaunch(launch, *module, [&](Napi::Object operand, uint64_t size) {
      const Location location = toLocation(operand, size);
      memory.insert(location.memory);
      return location.deviceAddress();
    });
  });
  program->memory.assign(memory.begin(), memory.end());
  return wrap(info.Env(), program);
}

void runKernel(const Info& info) {
  runOnHost(toLaunch(info[0], *builtInHostKernels(), [](Napi::Object operand, uint64_t size) {
    auto bytes = operand.Get("memory").As<Napi::Uint8Array>();
    const uint64_t offset = toCount(operand.Get("offset"));
    requireWithin(offset, size, bytes.ElementLength());
    return bytes.Data() + offset;
  }));
}

}  // namespace

Location toLocation(Napi::Value value, uint64_t size) {
  const auto object = value.As<Napi::Object>();
  Location location{unwrap<Allocation>(object.Get("memory")), toCount(object.Get("offset"))};
  requireWithin(location.offset, size, location.memory->size());
  return location;
}

void exportLaunches(Napi::Object exports) {
  define(exports, "createProgram", createProgram);
  define(exports, "runKernel", runKernel);
}

}  // namespace hostfence::addon
