#include "addon/glue.h"
#include "base/json.h"
#include "device/gpu/gpu_device.h"
#include "device/virtual/virtual_device.h"

namespace hostfence::addon {
namespace {

// The array keeps the pages mapped, so no array can ever point at nothing.
Napi::Value viewMemory(const Info& info) {
  using Owner = std::shared_ptr<std::byte>;
  const uint64_t size = toCount(info[1]);
  const Location location = toLocation(info[0], size);
  const Owner bytes = location.memory->hostAddress();
  if (!bytes) throw std::invalid_argument("the host cannot see device memory");
  const bool asDevice = info[2].ToBoolean();
  return Napi::ArrayBuffer::New(
      info.Env(), asDevice ? location.deviceAddress() : bytes.get() + location.offset, size,
      [](Napi::Env, void*, Owner* owner) { delete owner; }, new Owner(bytes));
}

std::string describeDevice(const Info& info) {
  const DeviceInfo device = unwrap<Device>(info[0])->info();
  return json::Object()
      .text("name", device.name)
      .text("description", device.description)
      .text("architecture", device.architecture)
      .text("runtime", device.runtime)
      .text("library", device.library)
      .flag("integrated", device.integrated)
      .text("pci", device.pci)
      .str();
}

class FenceWaiter : public Napi::AsyncWorker {
 public:
  FenceWaiter(Napi::Env env, std::shared_ptr<Fence> fence)
      : AsyncWorker(env, "hostfence.wait"), fence_(std::move(fence)), deferred_(env) {}

  Napi::Promise promise() const { return deferred_.Promise(); }

 private:
  void Execute() override {
    try {
      fence_->wait();
    } catch (const DeviceError& error) {
      failure_ = error;
    }
  }

  void OnOK() override {
    if (failure_) {
      deferred_.Reject(errorFrom(Env(), *failure_).Value());
    } else {
      deferred_.Resolve(Env().Undefined());
    }
  }

  void OnError(const Napi::Error& error) override { deferred_.Reject(error.Value()); }

  std::optional<DeviceError> failure_;
  std::shared_ptr<Fence> fence_;
  Napi::Promise::Deferred deferred_;
};

Napi::Value waitFence(const Info& info) {
  const auto fence = unwrap<Fence>(info[0]);
  if (fence->demand()) {
    fence->wait();
    return info.Env().Undefined();
  }
  auto* waiter = new FenceWaiter(info.Env(), fence);  // Deletes itself when done.
  waiter->Queue();
  return waiter->promise();
}

}  // namespace

void exportDevice(Napi::Object exports) {
  define(exports, "openVirtualDevice", [](const Info& info) {
    const uint64_t capacity = info[1].IsUndefined() ? physicalMemory() : toCount(info[1]);
    if (info[2].IsUndefined()) {
      return wrap<Device>(info.Env(),
                          std::make_shared<VirtualDevice>(
                              std::make_shared<Engine>(optionsWith(info[0]).timing), capacity));
    }
    const auto& peer = dynamic_cast<const VirtualDevice&>(*unwrap<Device>(info[2]));
    return wrap<Device>(info.Env(), std::make_shared<VirtualDevice>(peer.engine(), capacity));
  });
  define(exports, "openGpu", [](const Info& info) {
    const auto open = toString(info[0]) == "hip" ? gpu::openHip : gpu::openCuda;
    return wrap(info.Env(), gpu::openDevice(open, info[1].As<Napi::Number>().Int32Value(),
                                            toVector(info[2], toString), optionsWith(info[3])));
  });
  define(exports, "describeDevice", describeDevice);
  define(exports, "describeMemory", [](const Info& info) {
    const MemoryInfo memory = unwrap<Device>(info[0])->memory();
    return json::Object().number("freeBytes", memory.free).number("totalBytes", memory.total).str();
  });
  define(exports, "loadModule", [](const Info& info) {
    const auto image = info[1].As<Napi::Buffer<char>>();
    return wrap(info.Env(), unwrap<Device>(info[0])->loadModule({image.Data(), image.Length()}));
  });
  define(exports, "allocate", [](const Info& info) {
    const auto kind = static_cast<MemoryKind>(toCount(info[1]));
    return wrap(info.Env(),
                unwrap<Device>(info[0])->allocate(kind, toCount(info[2]), info[3].ToBoolean()));
  });
  define(exports, "viewMemory", viewMemory);
  define(exports, "detach", [](const Info& info) {
    auto view = info[0].As<Napi::ArrayBuffer>();
    if (!view.IsDetached()) view.Detach();
  });

  define(exports, "createStream", [](const Info& info) {
    return wrap(info.Env(), unwrap<Device>(info[0])->createStream());
  });
  define(exports, "launch", [](const Info& info) {
    const auto stream = unwrap<Stream>(info[0]);
    stream->launch(unwrap<Program>(info[1]));
    return wrap(info.Env(), stream->record());
  });
  define(exports, "copy", [](const Info& info) {
    const uint64_t size = toCount(info[3]);
    unwrap<Stream>(info[0])->copy(toLocation(info[1], size), toLocation(info[2], size), size);
  });
  define(exports, "recordFence",
         [](const Info& info) { return wrap(info.Env(), unwrap<Stream>(info[0])->record()); });
  define(exports, "streamWait",
         [](const Info& info) { unwrap<Stream>(info[0])->wait(unwrap<Fence>(info[1])); });
  define(exports, "pollFence", [](const Info& info) { return unwrap<Fence>(info[0])->poll(); });
  define(exports, "waitFence", waitFence);
}

}  // namespace hostfence::addon
