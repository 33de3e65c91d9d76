#pragma once

#include "ggml/abi.h"

// ggml's scheduler reaches a backend through its tables, and an optimizing compiler may inline
// the exported functions on the way. So the tables are what hostfence hooks.
namespace hostfence::ggml {

// Hooks the device, and each backend that it makes from now on. Does nothing a second time.
void hookDevice(Dev* device);
void hookBackend(Backend* backend);

// For the device's hooks: ggml waits for events and frees them through the device.
void onEventSynchronize(Event* event, void (*original)(Dev*, Event*));
void onEventFree(Event* event);

}  // namespace hostfence::ggml
