// Makes the CUDA or HIP calls that standard input lists, one on each line. It declares the
// functions itself, so it builds with no toolkit. Usage: calls cuda|hip [LIBRARY]
#include <dlfcn.h>
#include <semaphore.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { kSize = 8192, kMost = 16, kInferDirection = 4, kNotReady = 600, kRelaxed = 2 };
// A line names a stream by its number. 0 is the legacy one, and these two are special as well.
enum { kBlocking = -1, kPerThread = -2 };

static const char* vendor;
static volatile unsigned char* buffers[kMost];
static void *streams[kMost], *events[kMost], *executable;
static sem_t signalled;

typedef int (*Function)(intptr_t, intptr_t, intptr_t, intptr_t, intptr_t, intptr_t, intptr_t,
                        intptr_t);

static int callWith(const char* name, const intptr_t* a) {
  char whole[64];
  snprintf(whole, sizeof whole, "%s%s", vendor, name);
  const Function function = (Function)dlsym(RTLD_DEFAULT, whole);
  if (!function) exit(3);
  const int code = function(a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7]);
  if (code != 0 && code != kNotReady) printf("error %d\n", code);
  return code;
}

#define CALL(name, ...) callWith(#name, (const intptr_t[8]){__VA_ARGS__})
#define AT(buffer, offset) (intptr_t)(buffers[buffer] + (offset))
#define OUTPUT(variable) ((intptr_t)(&(variable)))
#define EVENT(number) (intptr_t)events[number]

static intptr_t stream(long number) { return number == kPerThread ? 2 : (intptr_t)streams[number]; }

static void increment(void* byte) { ++*(volatile unsigned char*)byte; }

static void notify(void* unused) { (void)unused, sem_post(&signalled); }

// On a real GPU nothing else can make a stream late.
static void dawdle(void* unused) { (void)unused, usleep(300000); }

#define IS(word) (strcmp(op, word) == 0)

static int makeMemory(const char* op, const long* n) {
  if (IS("pinned")) return CALL(HostAlloc, OUTPUT(buffers[n[0]]), kSize, 0), 1;
  if (IS("device")) return CALL(Malloc, OUTPUT(buffers[n[0]]), n[1] ? n[1] : kSize), 1;
  if (IS("managed")) return CALL(MallocManaged, OUTPUT(buffers[n[0]]), kSize, 1), 1;
  if (IS("pooled")) return CALL(MallocAsync, OUTPUT(buffers[n[0]]), kSize, stream(n[1])), 1;
  if (IS("pageable")) return buffers[n[0]] = memset(aligned_alloc(4096, kSize), 0, kSize), 1;
  if (IS("register")) return CALL(HostRegister, AT(n[0], 0), kSize, 0), 1;
  if (IS("unregister")) return CALL(HostUnregister, AT(n[0], 0)), 1;
  if (IS("free")) return CALL(Free, AT(n[0], 0)), 1;
  if (IS("freeHost")) return CALL(FreeHost, AT(n[0], 0)), 1;
  if (IS("freeOn")) return CALL(FreeAsync, AT(n[0], 0), stream(n[1])), 1;
  if (IS("reset")) return CALL(DeviceReset, 0), 1;
  return 0;
}

static int moveBytes(const char* op, const long* n) {
  if (IS("store")) return buffers[n[0]][n[1]] = (unsigned char)n[2], 1;
  if (IS("print")) return printf("%d\n", buffers[n[0]][n[1]]), 1;
  // The numbers are the stream, the destination and the source with their offsets, and the size.
  if (IS("copy") && n[0] == kBlocking)
    return CALL(Memcpy, AT(n[1], n[2]), AT(n[3], n[4]), n[5], kInferDirection), 1;
  if (IS("copy"))
    return CALL(MemcpyAsync, AT(n[1], n[2]), AT(n[3], n[4]), n[5], kInferDirection, stream(n[0])),
           1;
  // This packs the first 4 bytes of 3 rows that are 16 bytes apart.
  if (IS("gather"))
    return CALL(Memcpy2DAsync, AT(n[1], 0), 4, AT(n[2], 0), 16, 4, 3, kInferDirection,
                stream(n[0])),
           1;
  if (IS("fill") && n[0] == kBlocking) return CALL(Memset, AT(n[1], n[2]), n[4], n[3]), 1;
  if (IS("fill")) return CALL(MemsetAsync, AT(n[1], n[2]), n[4], n[3], stream(n[0])), 1;
  if (IS("increment"))
    return CALL(LaunchHostFunc, stream(n[0]), (intptr_t)increment, AT(n[1], n[2])), 1;
  return 0;
}

static int order(const char* op, const long* n) {
  if (IS("stream")) return CALL(StreamCreateWithFlags, OUTPUT(streams[n[0]]), n[1]), 1;
  if (IS("destroy")) return CALL(StreamDestroy, stream(n[0])), 1;
  if (IS("event")) return CALL(EventCreateWithFlags, OUTPUT(events[n[0]]), 0), 1;
  if (IS("record")) return CALL(EventRecord, EVENT(n[1]), stream(n[0])), 1;
  if (IS("wait")) return CALL(StreamWaitEvent, stream(n[0]), EVENT(n[1]), 0), 1;
  if (IS("sync")) return CALL(StreamSynchronize, stream(n[0])), 1;
  if (IS("syncEvent")) return CALL(EventSynchronize, EVENT(n[0])), 1;
  if (IS("syncDevice")) return CALL(DeviceSynchronize, 0), 1;
  if (IS("query")) return puts(CALL(StreamQuery, stream(n[0])) ? "pending" : "done"), 1;
  if (IS("notify")) return CALL(LaunchHostFunc, stream(n[0]), (intptr_t)notify), 1;
  if (IS("awaitNotice")) return sem_wait(&signalled), 1;
  if (IS("dawdle")) return CALL(LaunchHostFunc, stream(n[0]), (intptr_t)dawdle), 1;
  if (IS("use")) return CALL(SetDevice, n[0]), 1;
  if (!IS("poll")) return 0;
  while (CALL(EventQuery, EVENT(n[0])) == kNotReady) continue;
  return 1;
}

static int replay(const char* op, const long* n) {
  void* graph = NULL;
  if (IS("capture")) return CALL(StreamBeginCapture, stream(n[0]), kRelaxed), 1;
  if (IS("launch")) return CALL(GraphLaunch, (intptr_t)executable, stream(n[0])), 1;
  if (IS("array")) return CALL(FreeArray, 0), 1;
  if (IS("flatArray")) return CALL(MemcpyToArray, 0), 1;
  if (!IS("end")) return 0;
  if (CALL(StreamEndCapture, stream(n[0]), OUTPUT(graph)) == 0)
    CALL(GraphInstantiateWithFlags, OUTPUT(executable), (intptr_t)graph, 0);
  return 1;
}

int main(int argc, char** argv) {
  vendor = argv[1];
  if (argc > 2 && !dlopen(argv[2], RTLD_NOW | RTLD_GLOBAL)) return puts(dlerror()), 3;
  sem_init(&signalled, 0, 0);
  setvbuf(stdout, NULL, _IOLBF, 0);
  char line[256];
  while (fgets(line, sizeof line, stdin)) {
    const char* op = strtok(line, " \n");
    long n[6] = {0};
    const char* word = NULL;
    for (int i = 0; i < 6 && (word = strtok(NULL, " \n")); i++) n[i] = strtol(word, NULL, 10);
    if (IS("say"))
      printf("step %ld\n", n[0]);
    else if (!makeMemory(op, n) && !moveBytes(op, n) && !order(op, n) && !replay(op, n))
      return 4;
  }
}
