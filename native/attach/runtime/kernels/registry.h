#pragma once

#include <memory>
#include <optional>
#include <string>
#include <unordered_map>

#include "attach/runtime/kernels/signature.h"
#include "platform/fork.h"

namespace hostfence::runtime {

struct Kernel {
  std::string name;
  Signature signature;
};

// The kernels and device variables that the program has registered or loaded. A large program
// registers tens of thousands as it starts, and launches few, so each is read at its first launch.
// Thread-safe.
class Registry {
 public:
  // The registry is never destroyed, because the program's destructors still make calls.
  static Registry& ofProcess();

  // `image` may be null. One that lasts as long as its kernels is read only when it is needed.
  void addModule(const void* module, const void* image, bool imageLasts);
  void addKernel(const void* function, const void* module, const char* symbol);
  void addAlias(const void* alias, const void* function);
  // Returns null for a function that is not registered.
  std::shared_ptr<const Kernel> kernelAt(const void* function);

  void addVariable(const void* symbol, uint64_t size);
  std::optional<uint64_t> sizeOfVariable(const void* symbol);

 private:
  struct Module {
    const void* unreadImage;
    std::map<std::string, Signature> signatures;
  };

  struct Registered {
    std::string symbol;
    std::shared_ptr<Module> module;
    std::shared_ptr<const Kernel> kernel;
  };

  Mutex mutex_;
  std::unordered_map<const void*, std::shared_ptr<Module>> modules_;
  std::unordered_map<const void*, Registered> kernels_;
  std::unordered_map<const void*, uint64_t> variables_;
};

}  // namespace hostfence::runtime
