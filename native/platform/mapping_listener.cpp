#include <utility>

#include "platform/mapping.h"

namespace hostfence {

void Mapping::setListener(Listener listener) {
  auto shared = std::make_shared<const Listener>(std::move(listener));
  const std::lock_guard lock(mutex_);
  listener_ = std::move(shared);
}

Mapping::Passage Mapping::notify(const Hit& hit) {
  std::unique_lock lock(mutex_);
  const std::shared_ptr<const Listener> listener = listener_;
  lock.unlock();
  return listener ? (*listener)(hit) : Passage::Force;
}

}  // namespace hostfence
