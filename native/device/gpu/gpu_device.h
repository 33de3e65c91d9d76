#pragma once

#include <memory>
#include "core/options.h"
#include "device/gpu/gpu.h"
#include "device/gpu/runtime.h"

namespace hostfence::gpu {

// `open` is openHip or openCuda. Any failure is a DeviceError of kind Absent.
std::shared_ptr<Device> openDevice(decltype(&openHip) open, int ordinal,
                                   const std::vector<std::string>& libraries,
                                   const Options& options);

std::shared_ptr<Stream> createStream(std::shared_ptr<Gpu> gpu);

}  // namespace hostfence::gpu
