#pragma once

#include "platform/libraries.h"

// Finding the program's ggml among its libraries. Nothing links against ggml: an undefined symbol
// in a preloaded library would break every child process that has none.
namespace hostfence::ggml {

// Tells one loaded ggml from another. Bindings for Node and Python each load their own, privately
// and under any name.
using Copy = const void*;

struct Definition {
  void* function = nullptr;
  Copy copy = nullptr;
};

// Finds the definition that every caller would have reached without hostfence, if there is one.
Definition globalDefinition(const char* name);
// Finds the definition that the code at `caller` would have reached, when there is no global one.
Definition privateDefinition(const char* name, const void* caller);
// Makes a ggml that is linked beside hostfence::ggml known to `findSymbol`. Only the first counts.
using LookUp = void* (*)(const char* name);
void addLinkedCopy(LookUp lookUp);
// Returns null if no library of that copy has the symbol.
void* findSymbol(Copy copy, const char* name);

// Whether the executable has ggml's code inside it, where no preloaded library can get in front,
// and no hostfence::ggml beside it.
bool linksGgmlStatically();

}  // namespace hostfence::ggml
