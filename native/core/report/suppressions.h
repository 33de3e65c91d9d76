#pragma once

#include <string>
#include <vector>

#include "core/check/finding.h"
#include "core/options.h"

namespace hostfence {

// The call that the built-in rules are about.
inline constexpr const char* kGgmlClear = "ggml_backend_buffer_clear";

// The lines of `kind:pattern` in the options' file, and then the built-in rules. Throws
// std::invalid_argument, with the file, the line and the cause.
std::vector<Suppression> suppressionsFor(const Options& options);

// Whether the pattern matches a label, an op or a frame of either side. A built-in rule is
// stricter: it takes only a clear, and only when the function that it names made both accesses.
bool suppresses(const Suppression& rule, const Finding& finding);

std::string textOf(const Suppression& rule);

}  // namespace hostfence
