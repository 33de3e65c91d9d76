#include "attach/ggml/abi/copies.h"

#include <atomic>
#include <string>

namespace hostfence::ggml {
namespace {

// Every ggml has this, in the library that all its others need.
constexpr const char* kAnchor = "ggml_backend_buffer_init";

constinit std::atomic<LookUp> linked{nullptr};

Definition definitionIn(const char* path, const char* name) {
  const LibraryHandle library = holdLibrary(path);
  if (!library) return {};
  void* function = symbolIn(library, name);
  // The library stays held, so that the function stays loaded.
  if (function && !areInOneFile(function, &linked)) return {function, symbolIn(library, kAnchor)};
  releaseLibrary(library);
  return {};
}

}  // namespace

Definition globalDefinition(const char* name) { return {nextSymbol(name), nextSymbol(kAnchor)}; }

Definition privateDefinition(const char* name, const void* caller) {
  if (const Definition own = definitionIn(pathOfFileAt(caller), name); own.function) {
    return own;
  }
  // The caller got here by a tail call, or through a pointer.
  for (const std::string& library : loadedLibraries()) {
    if (const Definition any = definitionIn(library.c_str(), name); any.function) return any;
  }
  return {};
}

void addLinkedCopy(LookUp lookUp) {
  LookUp none = nullptr;
  linked.compare_exchange_strong(none, lookUp);
}

void* findSymbol(Copy copy, const char* name) {
  if (const LookUp lookUp = linked; lookUp && lookUp(kAnchor) == copy) return lookUp(name);
  if (const Definition global = globalDefinition(name); global.function && global.copy == copy) {
    return global.function;
  }
  for (const std::string& library : loadedLibraries()) {
    const Definition found = definitionIn(library.c_str(), name);
    if (found.function && found.copy == copy) return found.function;
  }
  return nullptr;
}

bool linksGgmlStatically() {
  // The strings are messages of ggml-backend.cpp. Unlike symbols, they survive stripping.
  return !globalDefinition(kAnchor).function && executableHas("tensor write out of bounds") &&
         executableHas("tensor buffer not set") && !executableHas("hostfence_ggml_link");
}

}  // namespace hostfence::ggml
