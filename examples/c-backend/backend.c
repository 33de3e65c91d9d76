// A backend that uploads a prompt in chunks through pinned staging memory.
//
//   backend               one staging buffer: the host refills it before the GPU has read it
//   SANITIZE=1 backend    stops at that store, and names the upload
//   backend ring          the fix
//
// The hostfence_virtual_* calls are where a driver's would be, and the other calls stay as they are
// on a real GPU.
#include <hostfence.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { CHUNK = 2, TOKENS = 8 };
static const size_t chunkBytes = CHUNK * sizeof(int);

static hostfence_context* checker;  // NULL unless SANITIZE=1.
static hostfence_virtual_device* gpu;
static hostfence_virtual_stream* stream;
static int onDevice[TOKENS];

static void must(hostfence_status status) {
  if (status >= 0) return;
  fprintf(stderr, "%s\n", hostfence_last_error());
  exit(1);
}

// ---- The backend's operations, each with its declaration

static void upload(int* to, const int* from) {
  const hostfence_range ranges[] = {
      {.address = from, .size = chunkBytes, .flags = HOSTFENCE_READ, .label = "chunk"},
      {.address = to, .size = chunkBytes, .flags = HOSTFENCE_WRITE, .label = "tokens"}};
  hostfence_access(checker, stream, ranges, 2, "upload");  // The earlier side.
  must(hostfence_virtual_copy(stream, to, from, chunkBytes));
}

static void synchronize(void) {
  must(hostfence_virtual_stream_sync(stream));
  hostfence_sync(checker, stream);
}

static void* allocatePinned(void* user, size_t size) {
  (void)user;
  void* memory = NULL;
  if (hostfence_host_alloc(checker, size, "staging", &memory) < 0) return NULL;
  hostfence_guard_buffer(checker, memory, HOSTFENCE_GUARD_TRAP);
  return memory;
}

static void freePinned(void* user, void* memory) {
  (void)user;
  hostfence_host_free(checker, memory);
}

// Plain stores, which nothing declares.
static void tokenize(int* chunk, int first) {
  for (int i = 0; i < CHUNK; ++i) {
    chunk[i] = first + i + 1;  // The later side.
  }
}

// ---- The bug

static void prefillWithOneBuffer(void) {
  int* staging = allocatePinned(NULL, chunkBytes);
  if (!staging) must(HOSTFENCE_NO_MEMORY);
  for (int first = 0; first < TOKENS; first += CHUNK) {
    tokenize(staging, first);
    upload(&onDevice[first], staging);
  }
  synchronize();
  freePinned(NULL, staging);
}

// ---- The fix: a ring over the backend's own memory and events

static void* createEvent(void* user) {
  hostfence_virtual_event* event = NULL;
  hostfence_virtual_event_create(user, &event);
  return event;
}

static void destroyEvent(void* user, void* event) {
  (void)user;
  hostfence_virtual_event_destroy(event);
}

static int recordEvent(void* user, void* event, void* on) {
  (void)user;
  return hostfence_virtual_record(event, on);
}

static int waitForEvent(void* user, void* event) {
  (void)user;
  return hostfence_virtual_event_sync(event);
}

static void prefillWithRing(void) {
  const hostfence_ring_callbacks callbacks = {allocatePinned, freePinned,  createEvent,
                                              destroyEvent,   recordEvent, waitForEvent};
  hostfence_ring* ring = NULL;
  must(hostfence_ring_create(checker, &callbacks, gpu, NULL, &ring));
  for (int first = 0; first < TOKENS; first += CHUNK) {
    void* staging = NULL;
    must(hostfence_ring_acquire(ring, chunkBytes, &staging));
    tokenize(staging, first);
    upload(&onDevice[first], staging);
    must(hostfence_ring_release(ring, stream));
  }
  synchronize();
  must(hostfence_ring_destroy(ring));
}

int main(int argc, char** argv) {
  checker = hostfence_default();
  must(hostfence_virtual_create(NULL, &gpu));
  must(hostfence_virtual_stream_create(gpu, &stream));
  hostfence_declare_stream(checker, stream, "gpu");
  hostfence_declare_buffer(checker, onDevice, sizeof onDevice, HOSTFENCE_MEMORY_DEVICE, "prompt");

  if (argc > 1 && strcmp(argv[1], "ring") == 0) {
    prefillWithRing();
  } else {
    prefillWithOneBuffer();
  }
  for (int i = 0; i < TOKENS; ++i) printf("%d%c", onDevice[i], i + 1 < TOKENS ? ' ' : '\n');

  hostfence_virtual_stream_destroy(stream);
  hostfence_virtual_destroy(gpu);
  return 0;
}
