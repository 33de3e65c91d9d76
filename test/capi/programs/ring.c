// ring OPTIONS ROOM STEP...: plays a case of the ring's properties, and prints its outcome as JSON.
// A step is `wait`, or SIZE:READERS:FENCED, where the last two are masks over two streams.
#include <stdbool.h>

#include "driver.h"

enum { STREAMS = 2, MOST_STEPS = 64 };

static void printFinding(void* user, const hostfence_finding* finding) {
  (void)user;
  printf("{\"finding\":%s},", finding->json);
}

static unsigned takeNumber(char** text) {
  const unsigned long value = strtoul(*text, text, 10);
  if (**text == ':') ++*text;
  return (unsigned)value;
}

int main(int argc, char** argv) {
  static unsigned char seen[MOST_STEPS][STREAMS];
  const int steps = argc - 3;
  EXPECT(steps >= 0 && steps <= MOST_STEPS);
  hostfence_context* context = NULL;
  Pool pool = {.room = (int)takeNumber(&argv[2])};
  hostfence_ring* ring = NULL;
  OK(hostfence_create(argv[1], printFinding, NULL, &context));
  OK(hostfence_virtual_create(argv[1], &pool.device));
  OK(hostfence_ring_create(context, &poolCallbacks, &pool, argv[1], &ring));
  OK(hostfence_declare_buffer(context, seen, sizeof seen, HOSTFENCE_MEMORY_DEVICE, "seen"));
  hostfence_virtual_stream* streams[] = {newStream(context, pool.device, "s0"),
                                         newStream(context, pool.device, "s1")};

  printf("[");
  for (int step = 0; step <= steps; ++step) {
    char* text = argv[3 + step];
    if (step == steps || strcmp(text, "wait") == 0) {
      for (int i = 0; i < STREAMS; ++i) synchronize(context, streams[i]);
      OK(hostfence_ring_sync(ring));
      continue;
    }
    const unsigned size = takeNumber(&text);
    const unsigned readers = takeNumber(&text);
    const unsigned fenced = takeNumber(&text);
    const int waitsBefore = pool.waits;
    void* slot = NULL;
    OK(hostfence_ring_acquire(ring, size, &slot));
    printf("{\"slot\":\"%p\",\"waited\":%s},", slot, pool.waits > waitsBefore ? "true" : "false");
    hostfence_write(context, HOSTFENCE_HOST, slot, size, "slot");
    memset(slot, step + 1, size);
    for (int i = 0; i < STREAMS; ++i) {
      if (readers >> i & 1)
        copyAsync(context, streams[i], &seen[step][i], (char*)slot + size - 1, 1);
    }
    if (fenced == 3) OK(hostfence_ring_fence(ring, streams[1]));
    OK(hostfence_ring_release(ring, streams[fenced == 2]));
  }
  OK(hostfence_ring_destroy(ring));
  OK(hostfence_destroy(context));
  for (int i = 0; i < STREAMS; ++i) OK(hostfence_virtual_stream_destroy(streams[i]));
  OK(hostfence_virtual_destroy(pool.device));
  EXPECT(pool.events == 0);

  printf("{\"peakBytes\":%zu,\"bytesLeft\":%zu,\"seen\":[", pool.peakBytes, pool.bytes);
  for (int step = 0; step < steps; ++step)
    printf("%s[%d,%d]", step ? "," : "", seen[step][0], seen[step][1]);
  printf("]}]\n");
  return 0;
}
