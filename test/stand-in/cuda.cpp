// CUDA's device addresses are integers of a pointer's size, and are declared as pointers here.
#include <sstream>
#include <string>

#include "runtime.h"

using namespace stand_in;

namespace {

// CUDA 13.0 is 13000, and compute capability 9.0 is 90.
int driverVersion() { return static_cast<int>(setting("STAND_IN_CUDA_VERSION", 13'000)); }
int capability() { return static_cast<int>(setting("STAND_IN_CUDA_CAPABILITY", 90)); }

// A driver compiles PTX of its own release or an older one, for the same GPU or an older one. It
// takes a cubin from any toolkit of its major release or an older one, for the same generation.
int loadImage(void** module, const void* image) {
  std::istringstream header(static_cast<const char*>(image));
  size_t size = 0;
  std::string format;
  int architecture = 0;
  int toolkit = 0;
  header >> size >> format >> architecture >> toolkit;
  if (format == "ptx" && toolkit > driverVersion()) return kUnsupportedPtxVersion;
  if (toolkit / 1000 > driverVersion() / 1000) return kInvalidImage;
  const bool runsHere =
      architecture <= capability() && (format == "ptx" || architecture / 10 == capability() / 10);
  return runsHere ? loadModule(module, image) : kNoBinaryForGpu;
}

int attribute(int* value, int which, int device) {
  require(which == 18 || which == 75 || which == 76, "only known attributes are asked for");
  return give<int>(value, which == 18   ? device != kDiscrete
                          : which == 75 ? capability() / 10
                                        : capability() % 10);
}

const char* errorName(int code) {
  switch (code) {
    case kOutOfMemory: return "CUDA_ERROR_OUT_OF_MEMORY";
    case kNoDevice: return "CUDA_ERROR_NO_DEVICE";
    case kInvalidImage: return "CUDA_ERROR_INVALID_IMAGE";
    case kNoBinaryForGpu: return "CUDA_ERROR_NO_BINARY_FOR_GPU";
    case kUnsupportedPtxVersion: return "CUDA_ERROR_UNSUPPORTED_PTX_VERSION";
    case kIllegalAddress: return "CUDA_ERROR_ILLEGAL_ADDRESS";
    default: return nullptr;
  }
}

// A context is its device's ordinal, plus one so that it is not null.
using Context = long;

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): these are CUDA's names.
STAND_IN(cuInit, (unsigned), initialize())
STAND_IN(cuGetErrorName, (int code, const char** name), give(name, errorName(code)))
STAND_IN(cuDriverGetVersion, (int* version), give(version, driverVersion()))
STAND_IN(cuDeviceGetCount, (int* count), give<int>(count, kDeviceCount))
STAND_IN(cuDeviceGet, (int* device, int ordinal), give(device, ordinal))
STAND_IN(cuDeviceGetName, (char* name, int length, int device), getName(name, length, device))
STAND_IN(cuDeviceGetAttribute, (int* value, int which, int device), attribute(value, which, device))
STAND_IN(cuDevicePrimaryCtxRetain, (Context * context, int device),
         give<Context>(context, device + 1))
STAND_IN(cuCtxSetCurrent, (Context context), setDevice(static_cast<int>(context) - 1))
STAND_IN(cuDeviceGetPCIBusId, (char* address, int length, int device),
         getPciAddress(address, length, device))
STAND_IN(cuMemGetInfo_v2, (size_t* free, size_t* total), getMemory(free, total))
STAND_IN(cuMemHostAlloc, (void** memory, size_t size, unsigned flags),
         (require(flags == 3, "pinned memory is portable and mapped, with none of HIP's bits"),
          allocate(memory, size, true)))
STAND_IN(cuMemHostGetDevicePointer_v2, (void** result, void* memory, unsigned),
         (*result = memory, checkPinned(memory)))
STAND_IN(cuMemFreeHost, (void* memory), release(memory, true))
STAND_IN(cuMemAlloc_v2, (void** memory, size_t size), allocate(memory, size, false))
STAND_IN(cuMemAllocManaged, (void** memory, size_t size, unsigned), allocateManaged(memory, size))
STAND_IN(cuMemFree_v2, (void* memory), release(memory, false))
STAND_IN(cuStreamCreate, (void** stream, unsigned flags), createStream(stream, flags))
STAND_IN(cuStreamWaitEvent, (void* stream, void* event, unsigned), waitEvent(stream, event))
STAND_IN(cuStreamDestroy_v2, (void* stream), destroyStream(stream))
STAND_IN(cuMemcpyAsync, (void* to, const void* from, size_t size, void* stream),
         copy(to, from, size, stream))
STAND_IN(cuMemsetD8Async, (void* memory, unsigned char value, size_t size, void* stream),
         fill(memory, value, size, stream))
STAND_IN(cuEventCreate, (void** event, unsigned flags),
         (require(flags < 8, "events have none of HIP's bits"), createEvent(event)))
STAND_IN(cuEventRecord, (void* event, void* stream), record(event, stream))
STAND_IN(cuEventQuery, (void* event), query(event))
STAND_IN(cuEventDestroy_v2, (void* event), destroyEvent(event))
STAND_IN(cuModuleLoadData, (void** module, const void* image), loadImage(module, image))
STAND_IN(cuModuleGetFunction, (void** function, void* module, const char* name),
         findFunction(function, module, name))
STAND_IN(cuLaunchKernel,
         (void* function, unsigned blocks, unsigned, unsigned, unsigned threads, unsigned, unsigned,
          unsigned, void* stream, void** parameters, void**),
         launch(function, blocks, threads, stream, parameters))
STAND_IN(cuModuleUnload, (void* module), unloadModule(module))
STAND_IN(cuStreamBeginCapture_v2, (void* stream, int), beginCapture(stream))
STAND_IN(cuStreamEndCapture, (void* stream, void** graph), endCapture(stream, graph))
STAND_IN(cuGraphInstantiateWithFlags, (void** executable, void* graph, unsigned long long),
         instantiate(executable, graph))
STAND_IN(cuGraphLaunch, (void* executable, void* stream), launchGraph(executable, stream))
STAND_IN(cuGraphDestroy, (void* graph), destroyGraph(graph))
STAND_IN(cuGraphExecDestroy, (void* executable), destroyGraph(executable))
// NOLINTEND(readability-identifier-naming)
