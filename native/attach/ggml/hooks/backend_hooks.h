#pragma once

#include "attach/ggml/tracking/attachment.h"

// ggml's scheduler reaches a backend through its tables, and an optimizing compiler may inline
// the exported functions on the way. So the tables are what hostfence hooks.
namespace hostfence::ggml {

// False if the backend is hooked already, or has nothing to check or protect.
bool needsHooks(const Attachment& attachment, Backend* backend);
// `summary` is null for a backend that computes inline.
void hookBackend(Attachment& attachment, Backend* backend, BackendSummary* summary);

}  // namespace hostfence::ggml
