#pragma once

#include "platform/windows/system.h"

namespace hostfence {

// While a mapping's listener runs, these are the registers of the instruction that faulted.
inline constinit thread_local const CONTEXT* interruptedContext = nullptr;

}  // namespace hostfence
