// threads racy|clean: eight threads on one context, one device and one shared ring. Each also has a
// stream of its own, a cell of a shared trapped page, and buffers that come and go. In the racy
// twin, the last thread leaves out one wait. Prints how many values arrived wrong, and each
// finding.
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "driver.h"

enum { THREADS = 8, ROUNDS = 400 };

static bool clean;
static hostfence_context* context;
static hostfence_virtual_device* device;
static hostfence_ring* ring;
static int* cells;
static atomic_int wrong;

static void onFinding(void* user, const hostfence_finding* finding) {
  (void)user;
  printf("%s %s %s %s\n", finding->kind, finding->buffer, finding->earlier.on, finding->later.on);
}

static void ignoreReport(void* user, const char* json) {
  (void)user;
  EXPECT(json[0] == '{');
}

static void oneRound(int id, int round, hostfence_virtual_stream* stream,
                     hostfence_virtual_event* event) {
  const int value = id * ROUNDS + round;
  int* results = calloc(3, sizeof(int));
  int* own = malloc(sizeof(int));
  EXPECT(hostfence_declare_buffer(context, results, 3 * sizeof(int), HOSTFENCE_MEMORY_HOST,
                                  "results") >= 0);
  EXPECT(hostfence_declare_buffer(context, own, sizeof(int), HOSTFENCE_MEMORY_HOST, "own") >= 0);

  void* slot = NULL;
  OK(hostfence_ring_acquire(ring, sizeof(int) * (size_t)(1 + round % 5), &slot));
  *(int*)slot = cells[id] = *own = value;
  copyAsync(context, stream, results, slot, sizeof(int));
  OK(hostfence_ring_release(ring, stream));
  copyAsync(context, stream, results + 1, cells + id, sizeof(int));
  copyAsync(context, stream, results + 2, own, sizeof(int));
  if (!clean && id == THREADS - 1 && round == ROUNDS / 2) {
    EXPECT(hostfence_write(context, HOSTFENCE_HOST, results + 2, sizeof(int), "early") ==
           HOSTFENCE_FOUND);
  }

  EXPECT(hostfence_record(context, event, stream) >= 0);
  OK(hostfence_virtual_record(event, stream));
  OK(hostfence_virtual_event_sync(event));
  OK(hostfence_wait(context, HOSTFENCE_HOST, event));
  for (int i = 0; i < 3; ++i) wrong += results[i] != value;
  if (round % 50 == 0) OK(hostfence_report(context, ignoreReport, NULL));

  OK(hostfence_declare_free(context, own));
  OK(hostfence_declare_free(context, results));
  free(own);
  free(results);
}

static void* work(void* argument) {
  const int id = (int)(intptr_t)argument;
  char name[16];
  snprintf(name, sizeof name, "stream%d", id);
  hostfence_virtual_stream* stream = newStream(context, device, name);
  hostfence_virtual_event* event = NULL;
  OK(hostfence_virtual_event_create(device, &event));
  for (int round = 0; round < ROUNDS; ++round) oneRound(id, round, stream, event);
  OK(hostfence_forget_event(context, event));
  OK(hostfence_virtual_event_destroy(event));
  OK(hostfence_close_stream(context, stream));
  OK(hostfence_virtual_stream_destroy(stream));
  return NULL;
}

int main(int argc, char** argv) {
  clean = argc == 2 && strcmp(argv[1], "clean") == 0;
  OK(hostfence_create("sanitize=1", onFinding, NULL, &context));
  OK(hostfence_virtual_create(NULL, &device));
  Pool pool = {.device = device, .room = 64};
  OK(hostfence_ring_create(context, &poolCallbacks, &pool, "ring_depth=3", &ring));
  void* memory = NULL;
  OK(hostfence_host_alloc(context, THREADS * sizeof(int), "cells", &memory));
  cells = memory;
  OK(hostfence_guard_buffer(context, cells, HOSTFENCE_GUARD_TRAP));

  pthread_t threads[THREADS];
  for (intptr_t id = 0; id < THREADS; ++id)
    EXPECT(pthread_create(&threads[id], NULL, work, (void*)id) == 0);
  for (int id = 0; id < THREADS; ++id) pthread_join(threads[id], NULL);

  OK(hostfence_ring_destroy(ring));
  EXPECT(pool.bytes == 0 && pool.events == 0);
  OK(hostfence_host_free(context, cells));
  OK(hostfence_virtual_destroy(device));
  OK(hostfence_destroy(context));
  printf("%d wrong\n", wrong);
  return 0;
}
