#pragma once

#include "attach/ggml/tracking/attachment.h"

namespace hostfence::ggml {

// While checking or a safe policy is on, these hook the tables of ggml's buffers. A blocking call
// then counts as an access of the host, and can wait for pending work.
extern const Attachment::BufferHooks kBufferHooks;

}  // namespace hostfence::ggml
