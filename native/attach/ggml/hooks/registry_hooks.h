#pragma once

#include "attach/ggml/abi/copies.h"
#include "attach/ggml/tracking/attachment.h"

// Whether hostfence is attached to the program's ggml, and finding the devices and backends to
// hook.
namespace hostfence::ggml {

// Attaches to the first copy that it is given. Returns whether `copy` is attached.
bool attachTo(Attachment& attachment, Copy copy);

// Call at every look into the registry, because backends can be loaded at any time.
void hookRegistry(Attachment& attachment);
// For a backend that the program may have made without the registry, as ggml_backend_cuda_init
// does.
void adoptBackend(Attachment& attachment, Backend* backend);

}  // namespace hostfence::ggml
