#pragma once

#include "attach/ggml/abi/abi.h"
#include "attach/ggml/tracking/backend_summary.h"
#include "base/range_set.h"

// ggml's scheduler reaches a backend through its tables, and an optimizing compiler may inline
// the exported functions on the way. So the tables are what hostfence hooks.
namespace hostfence::ggml {

// Hooks the device, and each backend that it makes from now on. Does nothing a second time.
void hookDevice(Dev* device);
// The device's own slots, whether or not it is hooked.
DevTable originalTableOf(Dev* device);
// Its pinned buffer type, if it has one and computes on it.
BufferType* computableHostType(Dev* device);
BackendSummary& summaryOf(Dev* device);
// Call once the scheduler's backends are hooked. By then the program has loaded its GPUs.
void onNewScheduler();

// False if it is hooked already, or has nothing to check or protect.
bool needsHooks(Backend* backend);
void hookBackend(Backend* backend);

// Waits for the backends whose pending work uses the buffer, and for no others.
void waitForUsersOf(Buffer* buffer);
// Whether some backend has yet to fill any of these host addresses. Both see downloads only under a
// policy that adds waits.
bool awaitsDownload(Range addresses);
void waitForDownloadsTo(Range addresses);

// For the device's hooks: ggml waits for events and frees them through the device.
void onEventSynchronize(Event* event, void (*original)(Dev*, Event*));
void onEventFree(Event* event);

}  // namespace hostfence::ggml
