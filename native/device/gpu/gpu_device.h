#pragma once

#include <memory>

#include "device/gpu/driver.h"

namespace hostfence::gpu {

// `open` is openHip or openCuda. Any failure is a DeviceError of kind Absent.
std::shared_ptr<Device> openDevice(decltype(&openHip) open, int ordinal, const Options& options);

}  // namespace hostfence::gpu
