#pragma once

#include <functional>
#include <mutex>
#include <vector>

#include "attach/runtime/model/streams.h"
#include "core/ring.h"

namespace hostfence::runtime {

// The fenced slots that one stream's uploads are copied into. Uploads are often small and many, so
// they follow each other in a slot until it is full. The ring gets its memory and events by the
// calls that a program would make, so it works on both runtimes, and the checker sees its waits.
class UploadRing final : private Ring::Slots {
 public:
  UploadRing(RuntimeStream& stream, size_t depth)
      : stream_(stream), slots_(depth), ring_(*this, depth) {}

  // Copies `bytes` into a slot, and calls `submit` with their new address. Returns false, without
  // that call, if there is no slot. Neither function may be called under the tracker's mutex.
  bool stage(ApiCall& call, std::span<const std::byte> bytes,
             const std::function<void(const void*)>& submit);
  // Waits for the slots, and frees them.
  void clear(ApiCall& call);
  void releaseIdle(ApiCall& call);

 private:
  struct Slot {
    void* memory = nullptr;
    uint64_t size = 0;
    uint64_t used = 0;
    Handle fence = nullptr;
    Tick lastUse = 0;
    bool isFenced = false;
  };

  class Turn;

  Slot* slotWithRoom(uint64_t bytes);
  bool isPending(size_t slot) const override { return stream_.isPending(slots_[slot].lastUse); }
  void wait(size_t slot) override;
  bool allocate(size_t slot, uint64_t bytes) override;
  void release(size_t slot) override;

  RuntimeStream& stream_;
  std::mutex mutex_;
  ApiCall* call_ = nullptr;  // This call holds the mutex.
  std::vector<Slot> slots_;
  Ring ring_;
};

// Makes the stream's ring if it has none yet. The caller holds the lock.
std::shared_ptr<UploadRing> ringOf(Model& model, RuntimeStream& stream);
// Makes the host wait for a stream, as a call of the program's own would.
void waitForStream(ApiCall& call, const RuntimeStream& stream);

}  // namespace hostfence::runtime
