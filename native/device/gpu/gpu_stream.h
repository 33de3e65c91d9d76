#pragma once

#include <memory>

#include "device/gpu/gpu.h"

namespace hostfence::gpu {

std::shared_ptr<Stream> createStream(std::shared_ptr<Gpu> gpu);

}  // namespace hostfence::gpu
