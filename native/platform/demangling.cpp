#include <cxxabi.h>

#include <cstdlib>
#include <memory>

#include "platform/libraries.h"

namespace hostfence {

std::string demangled(const std::string& symbol) {
  // Anything else would be read as a type: a C function named `f` would become `float`.
  if (!symbol.starts_with("_Z")) return symbol;
  const std::unique_ptr<char, decltype(&std::free)> name(
      abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr), &std::free);
  return name ? name.get() : symbol;
}

}  // namespace hostfence
