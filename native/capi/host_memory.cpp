#include "capi/host_memory.h"

#include <stdexcept>

namespace hostfence::capi {
namespace {

constexpr const char* kNotOurs = "the memory is not from hostfence_host_alloc, or is freed already";

}  // namespace

HostMemory& HostMemory::get() {
  static auto* const memory = new HostMemory;
  return *memory;
}

std::shared_ptr<Mapping> HostMemory::allocate(uint64_t size, bool trappable) {
  auto mapping = std::make_shared<Mapping>(size, trappable);
  const std::lock_guard lock(mutex_);
  return live_[reinterpret_cast<uintptr_t>(mapping->host())] = mapping;
}

void HostMemory::require(const void* base) const {
  const std::lock_guard lock(mutex_);
  if (!live_.contains(reinterpret_cast<uintptr_t>(base))) throw std::invalid_argument(kNotOurs);
}

void HostMemory::free(const void* base) {
  const std::lock_guard lock(mutex_);
  auto node = live_.extract(reinterpret_cast<uintptr_t>(base));
  if (!node) throw std::invalid_argument(kNotOurs);
  if (!holds_.empty()) freed_.emplace_back(lastHold_, std::move(node.mapped()));
}

void* HostMemory::deviceAddress(const void* address) const {
  const auto wanted = reinterpret_cast<uintptr_t>(address);
  const std::lock_guard lock(mutex_);
  if (auto next = live_.upper_bound(wanted); next != live_.begin()) {
    const auto& [base, mapping] = *--next;
    if (wanted - base < mapping->size()) return mapping->device() + (wanted - base);
  }
  return const_cast<void*>(address);
}

std::shared_ptr<void> HostMemory::holdFreed() {
  std::unique_lock lock(mutex_);
  const uint64_t hold = *holds_.insert(++lastHold_).first;
  lock.unlock();
  return {nullptr, [this, hold](void*) {
            const std::lock_guard releasing(mutex_);
            holds_.erase(hold);
            while (!freed_.empty() && (holds_.empty() || freed_.front().first < *holds_.begin())) {
              freed_.pop_front();
            }
          }};
}

}  // namespace hostfence::capi
