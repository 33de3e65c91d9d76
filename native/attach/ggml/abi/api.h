#pragma once

#include <stdexcept>
#include <string>
#include "attach/ggml/abi/copies.h"
#include "attach/ggml/abi/layout.h"

namespace hostfence::ggml {

// The functions of the program's own ggml.
struct Api {
  // Takes a table in the program's own layout. A longer one does no harm: it is the only argument
  // that is not passed in a register.
  Buffer* (*createBuffer)(BufferType*, Owned<Buffer> table, void* context, size_t size);
  void (*freeBuffer)(Buffer*);
  std::byte* (*base)(Buffer*);
  bool (*isHost)(BufferType*);
  const char* (*typeName)(BufferType*);
  const char* (*opName)(int op);
  const char* (*elementName)(int type);
  int64_t (*blockSize)(int type);
  size_t (*typeSize)(int type);
};

// ggml's registry is a library of its own, which a program need not load.
struct RegistryApi {
  size_t (*deviceCount)();
  Dev* (*deviceAt)(size_t index);
  void (*registerBackend)(Registry*);
};

// Looks functions up in one copy of ggml.
class Symbols {
 public:
  explicit Symbols(Copy copy) : copy_(copy) {}

  template <typename Function>
  Function* get(const char* name) {
    auto* function = reinterpret_cast<Function*>(findSymbol(copy_, name));
    if (!function && missing_.empty()) missing_ = name;
    return function;
  }

  template <typename Function>
  void find(Function*& function, const char* name) {
    function = get<Function>(name);
  }

  // The first that was not found, or nothing.
  const std::string& missing() const { return missing_; }

 private:
  Copy copy_;
  std::string missing_;
};

// Valid once `loadApi` has succeeded.
const Api& api();

// Sets `api` and `layout`. Returns what is unknown about this ggml, or nothing.
std::string loadApi(Copy copy);
// The result is empty if the program has not loaded the registry's library.
RegistryApi loadRegistryApi(Copy copy);

// Says what differs from every layout that hostfence knows.
struct UnknownLayout : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// ggml has changed its tables without changing its version number. So this watches ggml's own
// functions at work on objects of ours, and sees where they look. Throws UnknownLayout.
Layout probeLayout(Symbols& symbols);

}  // namespace hostfence::ggml
