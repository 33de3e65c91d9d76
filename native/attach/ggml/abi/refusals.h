#pragma once

#include <string>

#include "attach/ggml/abi/copies.h"
#include "core/options.h"

// Why hostfence cannot attach to a program's ggml, and what that program's user can do instead.
namespace hostfence::ggml {

// `difference` says what is unknown about the copy's layout.
std::string describeUnknown(Copy copy, const std::string& difference, const Options& options);
std::string describeStatic(const Options& options);

}  // namespace hostfence::ggml
