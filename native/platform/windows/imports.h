#pragma once

#include <functional>
#include <string_view>

namespace hostfence {

// Is given a function that a file imports, with the address that its calls now reach. It returns
// the address that they are to reach, or null to leave them.
using Redirection = std::function<void*(std::string_view name, void* current)>;

// Windows has no preloading, so this gets in front of a function in the import tables of all files
// that are loaded now, apart from hostfence's own. It misses the calls that a library makes to
// itself, and those through GetProcAddress.
void redirectImports(const Redirection& redirection);

}  // namespace hostfence
