#pragma once

#include <cstddef>
#include <cstdint>

// ggml's types, as far as hostfence reads or fills them. Declared here so that nothing needs ggml's
// headers; probe.cpp refuses a ggml whose own are different.
//
// Three tables have grown between releases. They are given here as in the newest, and the objects
// that embed them are opaque: layout.h reads and writes those.
namespace hostfence::ggml {

struct Backend;
struct Buffer;
struct BufferType;
struct Dev;
struct Registry;

// Types keep their numbers, because GGUF files store them.
inline constexpr int kTypeF32 = 0;
inline constexpr int kTypeF16 = 1;

inline constexpr int32_t kInputFlag = 1;
inline constexpr int32_t kOutputFlag = 2;
inline constexpr int32_t kComputeFlag = 16;

enum class Status : int { Failed = -1, Success = 0 };
enum class Usage : int { Any, Weights, Compute };
enum class DevType : int { Cpu, Gpu, IntegratedGpu, Accelerator };

struct Tensor {
  int type;
  Buffer* buffer;
  int64_t shape[4];
  size_t stride[4];
  int op;  // The numbers change between releases; only names are stable.
  int32_t params[16];
  int32_t flags;
  Tensor* sources[10];
  Tensor* viewRoot;
  size_t viewOffset;
  std::byte* data;
  char name[64];
  void* extra;
  char padding[8];
};

struct Graph {
  int capacity;
  int nodeCount;
  int leafCount;
  Tensor** nodes;
  Tensor** gradients;
  Tensor** gradientSums;
  Tensor** leaves;
  int32_t* useCounts;
  size_t hashSize;
  uint32_t* hashUsed;
  Tensor** hashKeys;
  int order;
  // Not every layout has a uid. If it is non-zero and unchanged, a backend may replay its cached
  // graph unexamined.
  uint64_t uid;
};

struct Event {
  Dev* device;
  void* context;
};

struct BufferTypeTable {
  const char* (*name)(BufferType*);
  Buffer* (*allocate)(BufferType*, size_t size);
  void* allocateMany;
  size_t (*alignment)(BufferType*);
  size_t (*maxSize)(BufferType*);
  size_t (*allocatedSize)(BufferType*, const Tensor*);
  void* allocatedSizeOfMany;
  bool (*isHost)(BufferType*);
};

struct BufferTypeFields {
  Dev* device;
  void* context;
};

struct BufferTable {
  void (*free)(Buffer*);  // Most backends recognize their own buffers by it.
  std::byte* (*base)(Buffer*);
  Status (*initTensor)(Buffer*, Tensor*);
  void (*fill)(Buffer*, Tensor*, uint8_t value, size_t offset, size_t size);
  void (*set)(Buffer*, Tensor*, const void* from, size_t offset, size_t size);
  void (*get)(Buffer*, const Tensor*, void* to, size_t offset, size_t size);
  void* set2d;  // With a null slot, ggml makes one plain call a row.
  void* get2d;
  bool (*copy)(Buffer*, const Tensor* from, Tensor* to);
  void (*clear)(Buffer*, uint8_t value);
  void (*reset)(Buffer*);
  void* setMany;  // With a null slot, ggml makes one plain call a tensor.
  void* getMany;
  void* copyMany;
};

struct BufferFields {
  BufferType* type;
  void* context;
  size_t size;
  Usage usage;
};

struct BackendTable {
  const char* (*name)(Backend*);
  void (*free)(Backend*);
  void (*setAsync)(Backend*, Tensor*, const void* from, size_t offset, size_t size);
  void (*getAsync)(Backend*, const Tensor*, void* to, size_t offset, size_t size);
  void* set2dAsync;
  void* get2dAsync;
  bool (*copyAsync)(Backend* source, Backend* target, const Tensor* from, Tensor* to);
  void (*synchronize)(Backend*);  // Null in a backend that computes inline.
  void* plans[4];
  Status (*compute)(Backend*, Graph*);
  void (*recordEvent)(Backend*, Event*);
  void (*waitEvent)(Backend*, Event*);
  void* optimize;
};

struct BackendFields {
  Dev* device;
  void* context;
};

struct DevProperties {
  const char* name;
  const char* description;
  size_t freeMemory;
  size_t totalMemory;
  DevType type;
  const char* busId;
  bool isAsync;
  bool hasHostBuffers;
  bool wrapsHostPointers;
  bool hasEvents;
};

struct DevTable {
  const char* (*name)(Dev*);
  const char* (*description)(Dev*);
  void (*memory)(Dev*, size_t* free, size_t* total);
  DevType (*type)(Dev*);
  void (*properties)(Dev*, DevProperties*);
  Backend* (*createBackend)(Dev*, const char* params);
  BufferType* (*bufferType)(Dev*);
  BufferType* (*hostBufferType)(Dev*);
  void* wrapHostPointer;
  bool (*supportsOp)(Dev*, const Tensor*);
  bool (*supportsBufferType)(Dev*, BufferType*);
  bool (*wantsOp)(Dev*, const Tensor*);
  Event* (*createEvent)(Dev*);
  void (*freeEvent)(Dev*, Event*);
  void (*synchronizeEvent)(Dev*, Event*);
};

struct Dev {
  DevTable table;
  Registry* registry;
  void* context;
};

struct RegistryTable {
  const char* (*name)(Registry*);
  size_t (*deviceCount)(Registry*);
  Dev* (*device)(Registry*, size_t index);
  void* (*extension)(Registry*, const char* name);
};

struct Registry {
  int apiVersion;
  RegistryTable table;
  void* context;
};

}  // namespace hostfence::ggml
