#pragma once

#include "platform/mapping.h"

namespace hostfence {

// Sends protection faults in a mapping's host addresses to the mapping. Any other fault goes to
// the handler that the program had, so that WebAssembly traps and crash reporters keep working.
void routeFaults(Mapping& mapping);
void unrouteFaults(const Mapping& mapping);
// The trappable mapping that has this host address, or null. It takes no lock.
Mapping* mappingAt(uintptr_t address);

// Installs the system's handler, or puts it back in front if the program has since set its own.
void ensureFaultHandler();

}  // namespace hostfence
