#pragma once

#include <string>
#include <vector>

#include "core/finding.h"

namespace hostfence {

// Reads lines of `kind:pattern`. An empty path gives none. Throws std::invalid_argument, with the
// file, the line and the cause.
std::vector<Suppression> readSuppressions(const std::string& path);

// Whether the pattern matches a label, an op or a frame of either side.
bool suppresses(const Suppression& rule, const Finding& finding);

std::string textOf(const Suppression& rule);

}  // namespace hostfence
