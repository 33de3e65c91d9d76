#include "addon/packet.h"
#include "device/virtual/host_kernels.h"

namespace hostfence::addon {
namespace {

// TypeScript checks every range first. This second check is what stands between a slip there and
// a wild pointer here.
void requireWithin(uint64_t offset, uint64_t size, uint64_t available) {
  if (size > available || offset > available - size) {
    throw std::invalid_argument("a range is outside its buffer");
  }
}

// As src/device/packed-launch.ts writes it. `readMemory` reads an operand's memory from the packet,
// and gives its bytes.
template <typename ReadMemory>
Launch readLaunch(Packet& packet, Module& module, ReadMemory readMemory) {
  const auto read = [&](kernels::Operand& operand) {
    operand.type = static_cast<int>(packet.count());
    std::array<Stride, 4> dimensions{};
    for (size_t i = 0; i < dimensions.size(); ++i) {
      dimensions[i] = {packet.count(), packet.count()};
      operand.shape[i] = static_cast<kernels::Index>(dimensions[i].count);
      operand.stride[i] = static_cast<kernels::Index>(dimensions[i].step);
    }
    const Footprint footprint(0, kernels::Row::sizeOf(operand.type), dimensions);
    const auto memory = readMemory();
    const uint64_t offset = packet.count();
    requireWithin(offset, footprint.span().end, memory.size());
    operand.data = reinterpret_cast<char*>(memory.data() + offset);
  };
  const auto firstOf = [&](auto& array) {
    const uint64_t count = packet.count();
    requireWithin(0, count, std::size(array));
    return std::span(array).first(count);
  };

  Launch launch{module.kernel(packet.text()), {}, packet.count()};
  for (float& param : firstOf(launch.args.param)) param = static_cast<float>(packet.real());
  const std::span inputs = firstOf(launch.args.in);
  read(launch.args.out);
  for (kernels::Operand& input : inputs) read(input);
  return launch;
}

Napi::Value createProgram(const Info& info) {
  Packet packet(info[0]);
  const auto readMemory = [&] {
    const Allocation& allocation = packet.object<Allocation>();
    return std::span(allocation.deviceAddress(), allocation.size());
  };
  auto program = std::make_shared<Program>();
  program->launches.reserve(packet.count());
  while (!packet.isDone()) {
    auto& module = packet.object<Module>();
    program->launches.push_back(readLaunch(packet, module, readMemory));
  }
  program->memory = packet.objectsRead<Allocation>();
  return wrap(info.Env(), program);
}

void runKernel(const Info& info) {
  Packet packet(info[0]);
  runOnHost(readLaunch(packet, *builtInHostKernels(), [&] {
    auto bytes = packet.item().As<Napi::Uint8Array>();
    return std::span(bytes.Data(), bytes.ElementLength());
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
