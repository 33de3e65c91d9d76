#pragma once

#include <string>
#include <string_view>

#include "core/finding.h"
#include "core/json.h"

namespace hostfence {

// The keys are a contract: add to them, never change them.
json::Object toJson(const Finding& finding);
json::Object toJson(const Report& report);

std::string toText(const Finding& finding);

// Escapes control characters, so that a name cannot steer a terminal or forge a line of a report.
std::string printable(std::string_view text);

}  // namespace hostfence
