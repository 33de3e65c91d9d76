#pragma once

#include "device/device.h"

namespace hostfence {

std::shared_ptr<Module> builtInHostKernels();
// A user's kernels, compiled for the host into a shared library.
std::shared_ptr<Module> loadHostKernels(const std::string& path);

// Runs every item of a launch on the calling thread. Throws DeviceError if one fails.
void runOnHost(const Launch& launch);

}  // namespace hostfence
