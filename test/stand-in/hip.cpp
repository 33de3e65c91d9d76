// Numbers are spelled out, and not taken from hip_api.h, so that a slip there shows here.
#include <cstring>

#include "runtime.h"

using namespace stand_in;

namespace {

int version() { return static_cast<int>(setting("STAND_IN_HIP_VERSION", 70'200'000)); }

int properties(char* block) {
  std::memset(block, 0, 1472);
  std::memcpy(block + 1160, "gfx1151", 8);
  return kOk;
}

}  // namespace

extern "C" HOSTFENCE_API const char* hipGetErrorName(int code) {
  switch (code) {
    case kOutOfMemory: return "hipErrorOutOfMemory";
    case kNoDevice: return "hipErrorNoDevice";
    case kIllegalAddress: return "hipErrorIllegalAddress";
    default: return "hipErrorUnknown";
  }
}

STAND_IN(hipInit, (unsigned), initialize())
STAND_IN(hipRuntimeGetVersion, (int* result), give(result, version()))
STAND_IN(hipGetDeviceCount, (int* count), give<int>(count, kDeviceCount))
STAND_IN(hipSetDevice, (int device), setDevice(device))
STAND_IN(hipDeviceGetName, (char* name, int length, int device), getName(name, length, device))
STAND_IN(hipDeviceGetAttribute, (int* value, int which, int device),
         (require(which == 16, "only `integrated` is asked for"),
          give<int>(value, device != kDiscrete)))
STAND_IN(hipGetDevicePropertiesR0600, (char* block, int), properties(block))
STAND_IN(hipDeviceGetPCIBusId, (char* address, int length, int device),
         getPciAddress(address, length, device))
STAND_IN(hipMemGetInfo, (size_t* free, size_t* total), getMemory(free, total))
STAND_IN(hipHostMalloc, (void** memory, size_t size, unsigned flags),
         (require(flags == 0x40000003, "pinned memory is portable, mapped and coherent"),
          allocate(memory, size, true)))
STAND_IN(hipHostGetDevicePointer, (void** result, void* memory, unsigned),
         (*result = memory, checkPinned(memory)))
STAND_IN(hipHostFree, (void* memory), release(memory, true))
STAND_IN(hipMalloc, (void** memory, size_t size), allocate(memory, size, false))
STAND_IN(hipMallocManaged, (void** memory, size_t size, unsigned), allocateManaged(memory, size))
STAND_IN(hipFree, (void* memory), release(memory, false))
STAND_IN(hipStreamCreateWithFlags, (void** stream, unsigned flags), createStream(stream, flags))
STAND_IN(hipStreamWaitEvent, (void* stream, void* event, unsigned), waitEvent(stream, event))
STAND_IN(hipStreamDestroy, (void* stream), destroyStream(stream))
STAND_IN(hipMemcpyAsync, (void* to, const void* from, size_t size, int, void* stream),
         copy(to, from, size, stream))
STAND_IN(hipMemsetAsync, (void* memory, int value, size_t size, void* stream),
         fill(memory, value, size, stream))
STAND_IN(hipEventCreateWithFlags, (void** event, unsigned flags),
         (require(flags >> 29 == 4, "events release to the system"), createEvent(event)))
STAND_IN(hipEventRecord, (void* event, void* stream), record(event, stream))
STAND_IN(hipEventQuery, (void* event), query(event))
STAND_IN(hipEventDestroy, (void* event), destroyEvent(event))
STAND_IN(hipModuleLoadData, (void** module, const void* image), loadModule(module, image))
STAND_IN(hipModuleGetFunction, (void** function, void* module, const char* name),
         findFunction(function, module, name))
STAND_IN(hipModuleLaunchKernel,
         (void* function, unsigned blocks, unsigned, unsigned, unsigned threads, unsigned, unsigned,
          unsigned, void* stream, void** parameters, void**),
         launch(function, blocks, threads, stream, parameters))
STAND_IN(hipModuleUnload, (void* module), unloadModule(module))
STAND_IN(hipStreamBeginCapture, (void* stream, int), beginCapture(stream))
STAND_IN(hipStreamEndCapture, (void* stream, void** graph), endCapture(stream, graph))
STAND_IN(hipGraphInstantiateWithFlags, (void** executable, void* graph, unsigned long long),
         instantiate(executable, graph))
STAND_IN(hipGraphLaunch, (void* executable, void* stream), launchGraph(executable, stream))
STAND_IN(hipGraphDestroy, (void* graph), destroyGraph(graph))
STAND_IN(hipGraphExecDestroy, (void* executable), destroyGraph(executable))
