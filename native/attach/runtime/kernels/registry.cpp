#include "attach/runtime/kernels/registry.h"

#include <utility>

#include "platform/large_stack.h"
#include "platform/libraries.h"

namespace hostfence::runtime {
namespace {

// A code object says that a pointer is only read if it is also `__restrict__`, and the name says so
// if it is `const`.
Signature combined(Signature ofImage, const Signature& ofName) {
  for (Signature::Pointer& pointer : ofImage.pointers) {
    for (const Signature::Pointer& named : ofName.pointers) {
      if (named.index == pointer.index && pointer.use == Signature::Use::Unknown)
        pointer.use = named.use;
    }
  }
  return ofImage;
}

}  // namespace

Registry& Registry::ofProcess() {
  static auto* const registry = new Registry;
  return *registry;
}

void Registry::addModule(const void* module, const void* image, bool imageLasts) {
  auto added = std::make_shared<Module>(Module{imageLasts ? image : nullptr, {}});
  if (image && !imageLasts) added->signatures = signaturesInImage(image);
  const std::lock_guard lock(mutex_);
  modules_[module] = std::move(added);
}

void Registry::addKernel(const void* function, const void* module, const char* symbol) {
  const std::lock_guard lock(mutex_);
  const auto found = modules_.find(module);
  kernels_[function] = {symbol, found == modules_.end() ? nullptr : found->second, nullptr};
}

void Registry::addAlias(const void* alias, const void* function) {
  const std::lock_guard lock(mutex_);
  if (const auto found = kernels_.find(function); found != kernels_.end())
    kernels_.insert_or_assign(alias, Registered(found->second));
}

std::shared_ptr<const Kernel> Registry::kernelAt(const void* function) {
  const std::lock_guard lock(mutex_);
  const auto found = kernels_.find(function);
  if (found == kernels_.end()) return nullptr;
  Registered& registered = found->second;
  if (registered.kernel) return registered.kernel;

  std::string name;
  // Demangling needs more stack than the caller's thread may have.
  onLargeStack([&] { name = demangled(registered.symbol); });
  Signature signature = signatureOfName(name);
  if (Module* module = registered.module.get()) {
    if (module->unreadImage)
      module->signatures = signaturesInImage(std::exchange(module->unreadImage, nullptr));
    const auto described = module->signatures.find(registered.symbol);
    if (described != module->signatures.end()) signature = combined(described->second, signature);
  }
  return registered.kernel = std::make_shared<Kernel>(Kernel{shortName(name), signature});
}

void Registry::addVariable(const void* symbol, uint64_t size) {
  const std::lock_guard lock(mutex_);
  variables_[symbol] = size;
}

std::optional<uint64_t> Registry::sizeOfVariable(const void* symbol) {
  const std::lock_guard lock(mutex_);
  const auto found = variables_.find(symbol);
  return found == variables_.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace hostfence::runtime
