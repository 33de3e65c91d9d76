#include "platform/linux/system_calls.h"

#include <dlfcn.h>

#include "platform/fault_routes.h"

namespace hostfence {
namespace {

Range bytesIn(const Mapping& mapping, const void* address, size_t size) {
  const auto offset =
      static_cast<uint64_t>(static_cast<const std::byte*>(address) - mapping.host());
  return {offset, offset + size};
}

void* unprotectedAddress(const void* address, size_t size) {
  const Mapping* mapping = mappingAt(reinterpret_cast<uintptr_t>(address));
  if (!mapping) return nullptr;
  const uint64_t offset = bytesIn(*mapping, address, 0).begin;
  return size <= mapping->pages().end - offset ? mapping->device() + offset : nullptr;
}

void checkSystemCall(const char* call, const void* address, size_t size, bool isWrite) {
  Mapping* mapping = mappingAt(reinterpret_cast<uintptr_t>(address));
  if (!mapping) return;
  mapping->notify({.bytes = bytesIn(*mapping, address, size),
                   .mode = isWrite ? Mode::Write : Mode::Read,
                   .systemCall = call});
}

}  // namespace

void offerToSystemCalls() {
  static constexpr GuardedMemory kOurs{unprotectedAddress, checkSystemCall};
  void* offer = dlsym(RTLD_DEFAULT, "hostfence_offer_guarded_memory");
  if (offer) return reinterpret_cast<void (*)(const GuardedMemory*)>(offer)(&kOurs);
  dlerror();  // The program must not find our failed lookup there.
}

}  // namespace hostfence
