// races NAME racy|clean: one race in the default context. The clean twin has one more wait.
#define _POSIX_C_SOURCE 200809L  // NOLINT(bugprone-reserved-identifier)
#include <pthread.h>
#include <stdbool.h>
#include <time.h>
#include <unistd.h>
#ifndef _WIN32
#include <sys/wait.h>
#endif

#include "driver.h"

static bool clean;
static hostfence_context* context;
static hostfence_virtual_device* device;
static hostfence_virtual_stream *first, *second;
static int* pinned;   // Trapped, and holds 1.
static int plain[2];  // Compared, and holds 1.
static int onDevice[2];

static void waitIfClean(void) {
  if (clean) synchronize(context, first);
}

static void print(const int* value) {
  synchronize(context, second);
  synchronize(context, first);
  printf("%d\n", *value);
}

__attribute__((noinline)) static void store(int* address, int value) {
  *(volatile int*)address = value;
}
__attribute__((noinline)) static int load(const int* address) {
  return *(const volatile int*)address;
}

static void overwrite(int* source, bool declares) {
  copyAsync(context, first, onDevice, source, sizeof(int));
  waitIfClean();
  if (declares) hostfence_write(context, HOSTFENCE_HOST, source, sizeof(int), "next");
  store(source, 2);
  print(onDevice);
}

static void declaredStore(void) { overwrite(pinned, true); }
static void trappedStore(void) { overwrite(pinned, false); }
static void comparedStore(void) { overwrite(plain, false); }

static void trappedLoad(void) {
  copyAsync(context, first, pinned, onDevice, sizeof(int));
  waitIfClean();
  const int seen = load(pinned);
  print(&seen);
}

static void storeBeforeExit(void) {
  copyAsync(context, first, onDevice, plain, sizeof(int));
  waitIfClean();
  store(plain, 2);
  puts("0");
}

static void* awaitFirst(void* unused) {
  synchronize(context, first);
  return unused;
}

// The sleep gives the other thread every chance to finish its wait, and orders nothing.
static void outputThread(void) {
  copyAsync(context, first, onDevice, pinned, sizeof(int));
  pthread_t output;
  EXPECT(pthread_create(&output, NULL, awaitFirst, NULL) == 0);
  nanosleep(&(struct timespec){.tv_nsec = 20000000}, NULL);
  if (clean) pthread_join(output, NULL);
  store(pinned, 2);
  if (!clean) pthread_join(output, NULL);
  print(onDevice);
}

static void twoStreams(void) {
  hostfence_virtual_event* event = NULL;
  OK(hostfence_virtual_event_create(device, &event));
  copyAsync(context, first, onDevice, pinned, sizeof(int));
  OK(hostfence_record(context, event, first));
  OK(hostfence_virtual_record(event, first));
  if (clean) {
    OK(hostfence_wait(context, second, event));
    OK(hostfence_virtual_wait(second, event));
  }
  copyAsync(context, second, plain + 1, onDevice, sizeof(int));
  print(plain + 1);
}

static void failedPoll(void) {
  hostfence_virtual_event* event = NULL;
  OK(hostfence_virtual_event_create(device, &event));
  copyAsync(context, first, onDevice, pinned, sizeof(int));
  OK(hostfence_record(context, event, first));
  OK(hostfence_virtual_record(event, first));
  bool done = false;
  do {
    done = hostfence_virtual_event_poll(event) == HOSTFENCE_OK;
  } while (clean && !done);
  if (done) OK(hostfence_wait(context, HOSTFENCE_HOST, event));
  store(pinned, 2);
  print(onDevice);
}

static void earlyFree(void) {
  copyAsync(context, first, onDevice, pinned, sizeof(int));
  waitIfClean();
  OK(hostfence_host_free(context, pinned));
  print(onDevice);
}

static void lateUse(void) {
  if (!clean) OK(hostfence_declare_free(context, plain));
  copyAsync(context, first, onDevice, plain, sizeof(int));
  print(onDevice);
}

static void doubling(const void* arguments) { **(int* const*)arguments *= 2; }

// The kernel is given the host's address, as on an integrated GPU.
static void kernelInPlace(void) {
  OK(hostfence_write(context, first, pinned, sizeof(int), "doubled"));
  OK(hostfence_virtual_launch(first, doubling, (const void*)&pinned, sizeof pinned));
  waitIfClean();
  store(pinned, load(plain) + 4);
  print(pinned);
}

// Closing a stream is no wait, and a wait for the whole device still covers its work.
static void closedStream(void) {
  copyAsync(context, first, onDevice, pinned, sizeof(int));
  OK(hostfence_close_stream(context, first));
  if (clean) {
    OK(hostfence_virtual_stream_sync(first));
    OK(hostfence_sync_all(context));
  }
  store(pinned, 2);
  OK(hostfence_declare_stream(context, first, "first"));
  print(onDevice);
}

// Two columns of a matrix that has no address, and then one of them twice.
static void columnsOfHandle(void) {
  const void* handle = &clean;
  OK(hostfence_declare_buffer(context, handle, 4096, HOSTFENCE_MEMORY_HANDLE, "matrix"));
  hostfence_range column = {handle, 8, 4, HOSTFENCE_WRITE, "column", 2, {64, 1024}, {4, 3}};
  OK(hostfence_access(context, first, &column, 1, "fill"));
  if (clean) column.offset += 4;
  OK(hostfence_access(context, second, &column, 1, "fill"));
  puts("0");
}

static void repeatedStore(void) {
  for (int i = 0; i < 100; ++i) {
    copyAsync(context, first, onDevice, pinned, sizeof(int));
    waitIfClean();
    store(pinned, i + 2);
  }
  print(onDevice);
}

// The child has no device, only its parent's declarations. The parent ignores how it ends.
static void storeInChild(void) {
  OK(hostfence_read(context, first, plain, sizeof(int), "source"));
  if (clean) OK(hostfence_sync(context, first));
#ifndef _WIN32
  if (fork() == 0) _exit(hostfence_write(context, HOSTFENCE_HOST, plain, sizeof(int), "next"));
  wait(NULL);
  puts("0");
#endif
}

// These two have frames of one size, so only a return address tells their stacks apart.
__attribute__((noinline)) static void declareRead(const int* source) {
  OK(hostfence_read(context, first, source, sizeof(int), "source"));
}
__attribute__((noinline)) static void left(void) { declareRead(plain); }
__attribute__((noinline)) static void right(void) { declareRead(plain + 1); }

static void twoPaths(void) {
  void (*const volatile paths[])(void) = {left, right};
  for (volatile int i = 0; i < 6; ++i) paths[i % 2]();
  waitIfClean();
  for (int i = 0; i < 2; ++i) hostfence_write(context, HOSTFENCE_HOST, plain + i, sizeof(int), "");
}

#define RACE(name) {#name, name}

int main(int argc, char** argv) {
  static const struct {
    const char* name;
    void (*run)(void);
  } races[] = {
      RACE(declaredStore),   RACE(trappedStore),  RACE(comparedStore), RACE(trappedLoad),
      RACE(storeBeforeExit), RACE(twoStreams),    RACE(failedPoll),    RACE(earlyFree),
      RACE(lateUse),         RACE(kernelInPlace), RACE(closedStream),  RACE(columnsOfHandle),
      RACE(repeatedStore),   RACE(storeInChild),  RACE(twoPaths),      RACE(outputThread)};
  EXPECT(argc == 3);
  clean = strcmp(argv[2], "clean") == 0;
  context = hostfence_default();
  OK(hostfence_virtual_create(NULL, &device));
  first = newStream(context, device, "first");
  second = newStream(context, device, "second");
  void* memory = NULL;
  OK(hostfence_host_alloc(context, 2 * sizeof(int), "pinned", &memory));
  pinned = memory;
  pinned[0] = plain[0] = 1;
  OK(hostfence_guard_buffer(context, pinned, HOSTFENCE_GUARD_TRAP));
  OK(hostfence_declare_buffer(context, plain, sizeof plain, HOSTFENCE_MEMORY_HOST, "plain"));
  OK(hostfence_declare_buffer(context, onDevice, sizeof onDevice, HOSTFENCE_MEMORY_DEVICE,
                              "device"));

  for (size_t i = 0; i < sizeof races / sizeof *races; ++i) {
    if (strcmp(argv[1], races[i].name) != 0) continue;
    races[i].run();
    return 0;
  }
  return 3;
}
