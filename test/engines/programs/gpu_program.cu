// Small programs as people write them, for nvcc and for HIP. Usage: gpu_program NAME racy|clean
// A comment with a scenario's name marks each side of its race.
#ifdef __HIP__
#include <hip/hip_runtime.h>
#define GPU(name) hip##name
#else
#define GPU(name) cuda##name
#endif
#include <cstdio>
#include <cstring>

static bool isClean;
static GPU(Stream_t) stream;
static int *pinned, *device;
__device__ int variable[2];
__managed__ int shared;

struct Packed {
  const int* in;
  int* out;
};

__global__ void consume(const int* in, int* out) { out[threadIdx.x] = in[threadIdx.x]; }
__global__ void unqualified(int* in, int* out) { out[threadIdx.x] = in[threadIdx.x]; }
__global__ void produce(int* __restrict__ out) { out[threadIdx.x] = 7; }
__global__ void packed(Packed both) { both.out[threadIdx.x] = both.in[threadIdx.x]; }
template <typename Number, typename... Rest>
__global__ void variadic(Number count, const Number* in, Rest... rest) {}

static void waitIfClean() {
  if (isClean) GPU(StreamSynchronize)(stream);
}

static void printDevice() {
  int values[2];
  GPU(Memcpy)(values, device, sizeof values, GPU(MemcpyDeviceToHost));
  printf("%d %d\n", values[0], values[1]);
}

static void refill() {
  for (int chunk = 0; chunk < 2; chunk++) {
    waitIfClean();
    pinned[0] = chunk + 1;  // refill: later
    GPU(MemcpyAsync)(device + chunk, pinned, 4, GPU(MemcpyHostToDevice), stream);  // refill: earlier
    consume<<<1, 1, 0, stream>>>(device + 8, device + 9);
  }
  printDevice();
}

static void toVariable() {
  for (int chunk = 0; chunk < 2; chunk++) {
    waitIfClean();
    pinned[0] = chunk + 1;  // toVariable: later
    GPU(MemcpyToSymbolAsync)(variable, pinned, 4, 4 * chunk, GPU(MemcpyHostToDevice), stream);  // toVariable: earlier
  }
  GPU(MemcpyFromSymbol)(device, variable, 8, 0, GPU(MemcpyDeviceToDevice));
  printDevice();
}

static void volume() {
  GPU(Memcpy3DParms) copy = {};
  copy.srcPtr = {pinned, 16, 16, 4};
  copy.srcPos = {4, 1, 1};
  copy.dstPtr = {device, 4, 4, 1};
  copy.extent = {4, 1, 2};
  copy.kind = GPU(MemcpyHostToDevice);
  pinned[21] = 1, pinned[37] = 2;
  GPU(Memcpy3DAsync)(&copy, stream);  // volume: earlier
  pinned[22] = 5;
  waitIfClean();
  pinned[21] = 2;  // volume: later
  printDevice();
}

static void builtGraph() {
  GPU(Graph_t) graph;
  GPU(GraphExec_t) executable;
  GPU(GraphNode_t) nodes[3];
  GPU(MemsetParams) fill = {};
  fill.dst = device + 1, fill.value = 1, fill.elementSize = 4, fill.width = fill.height = 1;
  GPU(HostNodeParams) increment = {[](void*) { ++pinned[1]; }, nullptr};
  GPU(GraphCreate)(&graph, 0);
  GPU(GraphAddMemcpyNode1D)(&nodes[2], graph, nullptr, 0, device, pinned, 8, GPU(MemcpyHostToDevice));
  GPU(GraphAddMemsetNode)(&nodes[0], graph, nullptr, 0, &fill);
  GPU(GraphAddHostNode)(&nodes[1], graph, nodes, 1, &increment);
#if CUDART_VERSION >= 13000
  cudaGraphAddDependencies(graph, &nodes[1], &nodes[2], nullptr, 1);
#else
  GPU(GraphAddDependencies)(graph, &nodes[1], &nodes[2], 1);
#endif
  GPU(GraphInstantiateWithFlags)(&executable, graph, 0);
  pinned[0] = pinned[1] = 1;
  GPU(GraphLaunch)(executable, stream);  // builtGraph: earlier
  waitIfClean();
  pinned[0] = 2;  // builtGraph: later
  printDevice();
}

static void zeroCopy() {
  consume<<<1, 256, 0, stream>>>(pinned, device);  // zeroCopy: earlier
  pinned[256] = 1;  // The next slot of a ring in the same allocation is free.
  waitIfClean();
  pinned[0] = 1;  // zeroCopy: later
}

static void templated() {
  variadic<int><<<1, 1, 0, stream>>>(3, pinned, device, 1.0);  // templated: earlier
  waitIfClean();
  pinned[0] = 1;  // templated: later
}

static void managedVariable() {
  consume<<<1, 1, 0, stream>>>(&shared, device);  // managedVariable: earlier
  waitIfClean();
  shared = 1;  // managedVariable: later
}

static void middle() {
  consume<<<1, 256, 0, stream>>>(pinned, device);  // middle: earlier
  waitIfClean();
  pinned[100] = 1;  // middle: later
}

static void earlyRead() {
  produce<<<1, 1, 0, stream>>>(pinned);  // earlyRead: earlier
  waitIfClean();
  printf("%d\n", pinned[0]);  // earlyRead: later
}

// Neither twin of this one has a race.
static void readers() {
  unqualified<<<1, 1, 0, stream>>>(pinned, device);
  packed<<<1, 1, 0, stream>>>({pinned, device});
  printf("%d\n", pinned[0]);
}

// This one races only if the null stream is each thread's own, because the legacy one waits for `stream`.
static void nullStream() {
  GPU(MemcpyAsync)(device, pinned, 4, GPU(MemcpyHostToDevice), stream);  // nullStream: earlier
  consume<<<1, 1>>>(device + 8, device + 9);
  GPU(StreamSynchronize)(0);
  waitIfClean();
  pinned[0] = 1;  // nullStream: later
}

static void describe() {
  int count = 0, integrated = 0;
  GPU(GetDeviceCount)(&count);
#ifdef __HIP__
  hipDeviceProp_t properties;
  hipDeviceGetAttribute(&integrated, hipDeviceAttributeIntegrated, count - 1);
#else
  cudaDeviceProp properties;
  cudaDeviceGetAttribute(&integrated, cudaDevAttrIntegrated, count - 1);
#endif
  GPU(GetDeviceProperties)(&properties, count - 1);
  consume<<<1, 2048>>>(pinned, device);
  printf("%d %s %zu %d %d %s\n", count, properties.name, properties.totalGlobalMem, properties.integrated, integrated, GPU(GetErrorString)(GPU(GetLastError)()));
  consume<<<1, 1>>>(pinned, device);
}

int main(int, char** argv) {
  isClean = strcmp(argv[2], "clean") == 0;
  GPU(StreamCreate)(&stream);
  GPU(HostAlloc)((void**)&pinned, 4096, 0);
  GPU(Malloc)((void**)&device, 4096);
#define SCENARIO(name) \
  if (strcmp(argv[1], #name) == 0) name();
  SCENARIO(refill) SCENARIO(toVariable) SCENARIO(volume) SCENARIO(builtGraph) SCENARIO(zeroCopy)
  SCENARIO(templated) SCENARIO(managedVariable) SCENARIO(middle) SCENARIO(earlyRead) SCENARIO(readers)
  SCENARIO(nullStream) SCENARIO(describe)
  return GPU(DeviceSynchronize)();
}
