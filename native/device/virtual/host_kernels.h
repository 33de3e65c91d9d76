#pragma once

#include "device/device.h"

namespace hostfence {

// Runs every item of a launch on the calling thread. Throws DeviceError if one fails.
void runOnHost(const Launch& launch);

}  // namespace hostfence
