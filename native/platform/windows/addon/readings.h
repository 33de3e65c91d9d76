#pragma once

#include <string>

// What Windows says of the machine, as JSON. src/platform/windows joins and judges it.
namespace hostfence {

std::string readMemoryStatus();
// The registry also has adapters that have since been removed.
std::string readRegisteredAdapters();
// Gives `null` if DXGI does not answer.
std::string readDxgiAdapters();

}  // namespace hostfence
