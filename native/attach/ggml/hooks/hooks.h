#pragma once

#include "attach/ggml/abi/copies.h"
#include "attach/ggml/tracking/attachment.h"

namespace hostfence::ggml {

// Whether hostfence is attached to the program's ggml, and finding the devices and backends to
// hook.

// Attaches to the first copy that it is given. Returns whether `copy` is attached.
bool attachTo(Attachment& attachment, Copy copy);

// Call at every look into the registry, because backends can be loaded at any time.
void hookRegistry(Attachment& attachment);
// For a backend that the program may have made without the registry, as ggml_backend_cuda_init
// does.
void adoptBackend(Attachment& attachment, Backend* backend);

// Hooks the device, and each backend that it makes from now on. Does nothing a second time.
void hookDevice(Attachment& attachment, Dev* device);
// Hooks a backend of a hooked device, if that is needed.
void hookBackendOf(Dev* device, Backend* backend);
// The device's own slots, whether or not it is hooked.
DevTable originalTableOf(Dev* device);
// Call once the scheduler's backends are hooked. By then the program has loaded its GPUs.
void onNewScheduler(const Attachment& attachment);

// ggml's scheduler reaches a backend through its tables, and an optimizing compiler may inline
// the exported functions on the way. So the tables are what hostfence hooks.

// False if the backend is hooked already, or has nothing to check or protect.
bool needsHooks(const Attachment& attachment, Backend* backend);
// `summary` is null for a backend that computes inline.
void hookBackend(Attachment& attachment, Backend* backend, BackendSummary* summary);

// While checking or a safe policy is on, these hook the tables of ggml's buffers. A blocking call
// then counts as an access of the host, and can wait for pending work.
extern const Attachment::BufferHooks kBufferHooks;

}  // namespace hostfence::ggml
