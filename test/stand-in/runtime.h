#pragma once

#include <cstddef>
#include <functional>

#include "hostfence.h"

// A GPU runtime in software, behind both stand-in libraries. Work runs on the virtual device's
// engine, with the timing that HOSTFENCE_OPTIONS gives at the first call.
//
// It is as strict as the stricter vendor. A call that a real runtime may block in, or leaves
// undefined, aborts the process; and a free waits for nothing, and unmaps.
namespace stand_in {

// A device's ordinal chooses how it behaves.
enum Ordinal : int { kIntegrated, kDiscrete, kSmall, kGetsLost, kNeverFinishes, kDeviceCount };

enum Code : int {
  kOk = 0,
  kOutOfMemory = 2,
  kNoDevice = 100,
  kInvalidImage = 200,
  kNoBinaryForGpu = 209,
  kUnsupportedPtxVersion = 222,
  kNotFound = 500,
  kNotReady = 600,
  kIllegalAddress = 700,
  kNotSupported = 801
};

// Runs one call of the API. Its name is appended to the file that STAND_IN_LOG names.
int call(const char* name, const std::function<int()>& body);
void require(bool holds, const char* rule);
// The number in an environment variable.
long setting(const char* variable, long fallback);

template <typename T>
int give(T* result, T value) {
  *result = value;
  return kOk;
}

int initialize();
int setDevice(int ordinal);
int getName(char* name, int length, int ordinal);

int getPciAddress(char* address, int length, int ordinal);
int getMemory(size_t* free, size_t* total);

// Not supported if STAND_IN_NO_MANAGED is set.
int allocateManaged(void** memory, size_t size);
// Past STAND_IN_HOST_ROOM bytes on the integrated device, the process is killed as by the OOM
// killer.
int allocate(void** memory, size_t size, bool onHost);
int checkPinned(void* memory);
int release(void* memory, bool onHost);

int createStream(void** stream, unsigned flags);
int destroyStream(void* stream);
int copy(void* to, const void* from, size_t size, void* stream);
int fill(void* memory, int value, size_t size, void* stream);

int createEvent(void** event);
int record(void* event, void* stream);
int query(void* event);
int waitEvent(void* stream, void* event);
int destroyEvent(void* event);

int loadModule(void** module, const void* image);
int findFunction(void** function, void* module, const char* name);
int launch(void* function, unsigned blocks, unsigned threads, void* stream, void** parameters);
int unloadModule(void* module);

int beginCapture(void* stream);
int endCapture(void* stream, void** graph);
int instantiate(void** executable, void* graph);
int launchGraph(void* executable, void* stream);
int destroyGraph(void* graph);

}  // namespace stand_in

// Defines an exported function of a stand-in as one expression.
#define STAND_IN(name, parameters, result)                         \
  extern "C" HOSTFENCE_API int name parameters {                   \
    return stand_in::call(#name, [&]() -> int { return result; }); \
  }
