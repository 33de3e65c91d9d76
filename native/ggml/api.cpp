#include "ggml/api.h"

#include <dlfcn.h>
#include <link.h>

#include <array>
#include <vector>

namespace hostfence::ggml {
namespace {

constinit Api loaded{};

std::vector<std::string> loadedLibraries() {
  std::vector<std::string> paths;
  dl_iterate_phdr(
      [](dl_phdr_info* library, size_t, void* result) {
        if (*library->dlpi_name)
          static_cast<std::vector<std::string>*>(result)->push_back(library->dlpi_name);
        return 0;
      },
      &paths);
  return paths;
}

class Symbols {
 public:
  template <typename Function>
  void find(Function*& function, const char* name) {
    function = reinterpret_cast<Function*>(findSymbol(name));
    foundAll_ = foundAll_ && function;
  }

  bool foundAll() const { return foundAll_; }

 private:
  bool foundAll_ = true;
};

// ggml has changed its tables without changing its version number. So make it fill in objects
// through its own functions, and see that the fields land where abi.h expects them.
bool hasOurLayout(Symbols& symbols) {
  BufferType* (*cpuBufferType)() = nullptr;
  Buffer* (*allocate)(BufferType*, size_t) = nullptr;
  size_t (*tensorOverhead)() = nullptr;
  uint64_t (*nextGraphUid)() = nullptr;
  Dev* (*deviceOf)(Backend*) = nullptr;
  Registry* (*registryOf)(Dev*) = nullptr;
  Dev* (*deviceOfType)(BufferType*) = nullptr;
  symbols.find(cpuBufferType, "ggml_backend_cpu_buffer_type");
  symbols.find(allocate, "ggml_backend_buft_alloc_buffer");
  symbols.find(tensorOverhead, "ggml_tensor_overhead");
  symbols.find(nextGraphUid, "ggml_graph_next_uid");  // It came with Graph::uid.
  symbols.find(deviceOf, "ggml_backend_get_device");
  symbols.find(registryOf, "ggml_backend_dev_backend_reg");
  symbols.find(deviceOfType, "ggml_backend_buft_get_device");
  if (!symbols.foundAll()) return false;

  // Each word of the ruler holds its own offset, so a getter tells where it read.
  std::array<uintptr_t, 64> ruler{};
  for (size_t i = 0; i < ruler.size(); ++i) ruler[i] = i * sizeof(uintptr_t);
  const auto offsetReadBy = [&]<typename Field, typename Object>(Field* (*getter)(Object*)) {
    return reinterpret_cast<uintptr_t>(getter(reinterpret_cast<Object*>(ruler.data())));
  };
  constexpr size_t kObjectHeader = 32;
  if (offsetReadBy(deviceOf) != offsetof(Backend, device) ||
      offsetReadBy(registryOf) != offsetof(Dev, registry) ||
      offsetReadBy(deviceOfType) != offsetof(BufferType, device) ||
      tensorOverhead() != sizeof(Tensor) + kObjectHeader) {
    return false;
  }

  constexpr size_t kProbeSize = 64;
  Buffer* probe = allocate(cpuBufferType(), kProbeSize);
  const bool matches = probe && probe->type == cpuBufferType() && probe->size == kProbeSize;
  loaded.freeBuffer(probe);
  return matches;
}

}  // namespace

const Api& api() { return loaded; }

void* findSymbol(const char* name) {
  if (void* symbol = dlsym(RTLD_NEXT, name)) return symbol;
  // Bindings for Node and Python load ggml privately, under any name, so ask each library.
  Dl_info self{};
  dladdr(&loaded, &self);
  for (const std::string& library : loadedLibraries()) {
    void* handle =
        library == self.dli_fname ? nullptr : dlopen(library.c_str(), RTLD_LAZY | RTLD_NOLOAD);
    if (!handle) continue;
    // The handle stays open, so that the function stays loaded.
    if (void* symbol = dlsym(handle, name)) return symbol;
    dlclose(handle);
  }
  return nullptr;
}

std::string loadApi() {
  Symbols symbols;
  symbols.find(loaded.deviceCount, "ggml_backend_dev_count");
  symbols.find(loaded.deviceAt, "ggml_backend_dev_get");
  symbols.find(loaded.registerBackend, "ggml_backend_register");
  symbols.find(loaded.createBuffer, "ggml_backend_buffer_init");
  symbols.find(loaded.freeBuffer, "ggml_backend_buffer_free");
  symbols.find(loaded.opName, "ggml_op_name");
  symbols.find(loaded.blockSize, "ggml_blck_size");
  symbols.find(loaded.typeSize, "ggml_type_size");
  if (hasOurLayout(symbols)) return {};

  const char* (*version)() = nullptr;
  symbols.find(version, "ggml_version");
  return std::string("its ggml") + (version ? std::string(" ") + version() : "") +
         " has a layout that hostfence does not know; use a build with ggml 0.10 to 0.21";
}

}  // namespace hostfence::ggml
