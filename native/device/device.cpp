#include "device/device.h"

namespace hostfence {

std::string describeFailedItem(const std::string& kernel, uint64_t item) {
  return kernel + ": index " + std::to_string(item) + " is out of range";
}

std::vector<std::shared_ptr<Allocation>> Program::holdMemory() const {
  std::vector<std::shared_ptr<Allocation>> held;
  held.reserve(memory.size());
  for (const auto& weak : memory) {
    if (!held.emplace_back(weak.lock())) throw std::invalid_argument("a program's buffer is freed");
  }
  return held;
}

}  // namespace hostfence
