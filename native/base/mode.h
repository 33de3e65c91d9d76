#pragma once

#include <cstdint>

namespace hostfence {

enum class Mode : uint8_t { Read, Write, Free };

}  // namespace hostfence
