#include "attach/ggml/abi/api.h"

namespace hostfence::ggml {
namespace {

constinit Api loaded{};

}  // namespace

const Api& api() { return loaded; }

std::string loadApi(Copy copy) {
  Symbols symbols(copy);
  symbols.find(loaded.createBuffer, "ggml_backend_buffer_init");
  symbols.find(loaded.freeBuffer, "ggml_backend_buffer_free");
  symbols.find(loaded.base, "ggml_backend_buffer_get_base");
  symbols.find(loaded.isHost, "ggml_backend_buft_is_host");
  symbols.find(loaded.typeName, "ggml_backend_buft_name");
  symbols.find(loaded.opName, "ggml_op_name");
  symbols.find(loaded.elementName, "ggml_type_name");
  symbols.find(loaded.blockSize, "ggml_blck_size");
  symbols.find(loaded.typeSize, "ggml_type_size");
  try {
    layout = probeLayout(symbols);
    return {};
  } catch (const UnknownLayout& difference) {
    return difference.what();
  }
}

RegistryApi loadRegistryApi(Copy copy) {
  Symbols symbols(copy);
  RegistryApi registry{};
  symbols.find(registry.deviceCount, "ggml_backend_dev_count");
  symbols.find(registry.deviceAt, "ggml_backend_dev_get");
  symbols.find(registry.registerBackend, "ggml_backend_register");
  return symbols.missing().empty() ? registry : RegistryApi{};
}

}  // namespace hostfence::ggml
