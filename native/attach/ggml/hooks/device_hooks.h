#pragma once

#include "attach/ggml/tracking/attachment.h"

namespace hostfence::ggml {

// Hooks the device, and each backend that it makes from now on. Does nothing a second time.
void hookDevice(Attachment& attachment, Dev* device);
// Hooks a backend of a hooked device, if that is needed.
void hookBackendOf(Dev* device, Backend* backend);
// The device's own slots, whether or not it is hooked.
DevTable originalTableOf(Dev* device);
// Call once the scheduler's backends are hooked. By then the program has loaded its GPUs.
void onNewScheduler(const Attachment& attachment);

}  // namespace hostfence::ggml
