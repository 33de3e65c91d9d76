#include "ggml/linux/libraries.h"

#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <span>
#include <string>
#include <string_view>
#include <vector>
#include "core/linux/loaded_files.h"

namespace hostfence::ggml {
namespace {

// Every ggml has this, in the library that all its others need.
constexpr const char* kAnchor = "ggml_backend_buffer_init";

constinit std::atomic<LookUp> linked{nullptr};

Dl_info libraryAt(const void* address) {
  Dl_info library{};
  dladdr(address, &library);
  return library;
}

std::vector<std::string> loadedLibraries() {
  std::vector<std::string> paths;
  forEachLoadedFile([&](const dl_phdr_info& library) {
    if (*library.dlpi_name) paths.emplace_back(library.dlpi_name);
    return false;
  });
  return paths;
}

// Looks in one library and those that it needs.
Definition definitionIn(const char* path, const char* name) {
  void* handle = path ? dlopen(path, RTLD_LAZY | RTLD_NOLOAD) : nullptr;
  if (!handle) return {};
  void* function = dlsym(handle, name);
  const bool isOurs = libraryAt(function).dli_fbase == libraryAt(kAnchor).dli_fbase;
  // The handle stays open, so that the function stays loaded.
  if (function && !isOurs) return {function, dlsym(handle, kAnchor)};
  dlclose(handle);
  return {};
}

bool hasText(const dl_phdr_info& file, std::string_view text) {
  const std::span segments(file.dlpi_phdr, file.dlpi_phnum);
  return std::any_of(segments.begin(), segments.end(), [&](const auto& segment) {
    const auto* start = reinterpret_cast<const void*>(file.dlpi_addr + segment.p_vaddr);
    return segment.p_type == PT_LOAD && (segment.p_flags & (PF_R | PF_W)) == PF_R &&
           memmem(start, segment.p_filesz, text.data(), text.size());
  });
}

}  // namespace

Definition globalDefinition(const char* name) {
  return {dlsym(RTLD_NEXT, name), dlsym(RTLD_NEXT, kAnchor)};
}

Definition privateDefinition(const char* name, const void* caller) {
  if (const Definition own = definitionIn(libraryAt(caller).dli_fname, name); own.function) {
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

bool areInOneFile(const void* code, const void* otherCode) {
  return libraryAt(code).dli_fbase == libraryAt(otherCode).dli_fbase;
}

bool linksGgmlStatically() {
  if (globalDefinition(kAnchor).function) return false;
  bool found = false;
  forEachLoadedFile([&](const dl_phdr_info& executable) {
    // Messages of ggml-backend.cpp. Unlike symbols, they survive stripping.
    found = hasText(executable, "tensor write out of bounds") &&
            hasText(executable, "tensor buffer not set") &&
            !hasText(executable, "hostfence_ggml_link");
    return true;  // The executable comes first.
  });
  return found;
}

}  // namespace hostfence::ggml
