// What the test programs share: a small backend on the virtual device, with its declarations.
#pragma once

#include <hostfence.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// NOLINTBEGIN(modernize-use-nullptr): this is C, which a C++ program includes too.

static inline void expectAt(int holds, const char* text, int line) {
  if (holds) return;
  fprintf(stderr, "line %d: %s (last error: %s)\n", line, text, hostfence_last_error());
  exit(3);
}

#define EXPECT(...) expectAt((__VA_ARGS__), #__VA_ARGS__, __LINE__)
#define OK(...) EXPECT((__VA_ARGS__) == HOSTFENCE_OK)

static inline hostfence_virtual_stream* newStream(hostfence_context* context,
                                                  hostfence_virtual_device* device,
                                                  const char* name) {
  hostfence_virtual_stream* stream = NULL;
  OK(hostfence_virtual_stream_create(device, &stream));
  OK(hostfence_declare_stream(context, stream, name));
  return stream;
}

static inline void copyAsync(hostfence_context* context, hostfence_virtual_stream* stream, void* to,
                             const void* from, size_t size) {
  const hostfence_range ranges[] = {{from, 0, size, HOSTFENCE_READ, "source", 0, {0}, {0}},
                                    {to, 0, size, HOSTFENCE_WRITE, "target", 0, {0}, {0}}};
  EXPECT(hostfence_access(context, stream, ranges, 2, "copy") >= 0);
  OK(hostfence_virtual_copy(stream, to, from, size));
}

static inline void synchronize(hostfence_context* context, hostfence_virtual_stream* stream) {
  OK(hostfence_virtual_stream_sync(stream));
  EXPECT(hostfence_sync(context, stream) >= 0);
}

// ---- A ring's callbacks, with a `Pool` as their user

typedef struct {
  hostfence_virtual_device* device;
  int room;  // For how many more slots.
  int events;
  int waits;
  size_t bytes;
  size_t peakBytes;
} Pool;

enum { POOL_HEADER = 16 };

static inline void* poolAllocate(void* user, size_t size) {
  Pool* pool = (Pool*)user;
  if (pool->room == 0) return NULL;
  --pool->room;
  pool->bytes += size;
  if (pool->bytes > pool->peakBytes) pool->peakBytes = pool->bytes;
  char* block = (char*)calloc(1, POOL_HEADER + size);
  memcpy(block, &size, sizeof size);
  return block + POOL_HEADER;
}

static inline void poolDeallocate(void* user, void* memory) {
  Pool* pool = (Pool*)user;
  char* block = (char*)memory - POOL_HEADER;
  size_t size = 0;
  memcpy(&size, block, sizeof size);
  ++pool->room;
  pool->bytes -= size;
  free(block);
}

static inline void* poolCreateEvent(void* user) {
  hostfence_virtual_event* event = NULL;
  OK(hostfence_virtual_event_create(((Pool*)user)->device, &event));
  ++((Pool*)user)->events;
  return event;
}

static inline void poolDestroyEvent(void* user, void* event) {
  --((Pool*)user)->events;
  OK(hostfence_virtual_event_destroy((hostfence_virtual_event*)event));
}

static inline int poolRecord(void* user, void* event, void* stream) {
  (void)user;
  return hostfence_virtual_record((hostfence_virtual_event*)event,
                                  (hostfence_virtual_stream*)stream);
}

static inline int poolWait(void* user, void* event) {
  ++((Pool*)user)->waits;
  return hostfence_virtual_event_sync((hostfence_virtual_event*)event);
}

static const hostfence_ring_callbacks poolCallbacks = {
    poolAllocate, poolDeallocate, poolCreateEvent, poolDestroyEvent, poolRecord, poolWait};
// NOLINTEND(modernize-use-nullptr)
