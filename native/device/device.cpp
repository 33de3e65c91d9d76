#include "device/device.h"

namespace hostfence {

std::vector<std::shared_ptr<Allocation>> Program::holdMemory() const {
  std::vector<std::shared_ptr<Allocation>> held;
  held.reserve(memory.size());
  for (const auto& weak : memory) {
    if (!held.emplace_back(weak.lock())) throw std::invalid_argument("a program's buffer is freed");
  }
  return held;
}

}  // namespace hostfence
