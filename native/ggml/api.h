#pragma once

#include <string>

#include "ggml/abi.h"

namespace hostfence::ggml {

// The functions of the program's own ggml. They are looked up at run time: an undefined ggml
// symbol in a preloaded library would break every child process that has no ggml.
struct Api {
  size_t (*deviceCount)();
  Dev* (*deviceAt)(size_t index);
  void (*registerBackend)(Registry*);
  Buffer* (*createBuffer)(BufferType*, BufferTable, void* context, size_t size);
  void (*freeBuffer)(Buffer*);
  const char* (*opName)(int op);
  int64_t (*blockSize)(int type);
  size_t (*typeSize)(int type);
};

// Valid once `loadApi` has succeeded.
const Api& api();

// The definition of `name` that the program would have reached without hostfence, or null.
void* findSymbol(const char* name);

// Returns why this ggml cannot be attached to, or nothing.
std::string loadApi();

}  // namespace hostfence::ggml
