#include "platform/libraries.h"

#include <dlfcn.h>

#include <cstring>
#include <span>

#include "platform/linux/loaded_files.h"

namespace hostfence {
namespace {

Dl_info fileAt(const void* address) {
  Dl_info file{};
  dladdr(address, &file);
  return file;
}

}  // namespace

Loading loadLibrary(const std::string& name) {
  if (void* handle = dlopen(name.c_str(), RTLD_NOW | RTLD_LOCAL)) {
    link_map* loaded = nullptr;
    dlinfo(handle, RTLD_DI_LINKMAP, static_cast<void*>(&loaded));
    return {handle, loaded->l_name, ""};
  }
  const std::string failure = dlerror();
  return {nullptr, "", failure.starts_with(name + ": cannot open") ? "" : failure};
}

std::vector<std::string> loadedLibraries() {
  std::vector<std::string> paths;
  forEachLoadedFile([&](const dl_phdr_info& library) {
    if (*library.dlpi_name) paths.emplace_back(library.dlpi_name);
    return false;
  });
  return paths;
}

LibraryHandle holdLibrary(const char* path) {
  return path ? dlopen(path, RTLD_LAZY | RTLD_NOLOAD) : nullptr;
}

void releaseLibrary(LibraryHandle library) { dlclose(library); }

void* symbolIn(LibraryHandle library, const char* name) {
  void* symbol = dlsym(library, name);
  if (!symbol) dlerror();  // The program must not find our failed lookup there.
  return symbol;
}

void* globalSymbol(const char* name) { return symbolIn(RTLD_DEFAULT, name); }
void* nextSymbol(const char* name) { return symbolIn(RTLD_NEXT, name); }

const char* pathOfFileAt(const void* address) { return fileAt(address).dli_fname; }

bool isSystemLibrary(std::string_view name) {
  return name.starts_with("libc.so") || name.starts_with("libstdc++.so");
}

bool areInOneFile(const void* address, const void* otherAddress) {
  return fileAt(address).dli_fbase == fileAt(otherAddress).dli_fbase;
}

bool executableHas(std::string_view text) {
  bool found = false;
  forEachLoadedFile([&](const dl_phdr_info& file) {
    for (const auto& segment : std::span(file.dlpi_phdr, file.dlpi_phnum)) {
      const auto* start = reinterpret_cast<const void*>(file.dlpi_addr + segment.p_vaddr);
      const bool isReadOnly =
          segment.p_type == PT_LOAD && (segment.p_flags & (PF_R | PF_W)) == PF_R;
      found = found || (isReadOnly && memmem(start, segment.p_filesz, text.data(), text.size()));
    }
    return true;  // The executable comes first.
  });
  return found;
}

}  // namespace hostfence
