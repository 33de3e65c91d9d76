// weights cuda|hip overflow|mapped [FILE]: what an engine does as it loads a model. It declares the
// functions itself, so it builds with no toolkit.
#include <dlfcn.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

enum { kMiB = 1 << 20, kToDevice = 1, kToHost = 2, kInferred = 4 };

static const char* vendor;

typedef int (*Function)(intptr_t, intptr_t, intptr_t, intptr_t, intptr_t);

static int callWith(const char* name, const intptr_t* a) {
  char whole[64];
  snprintf(whole, sizeof whole, "%s%s", vendor, name);
  const int code = ((Function)dlsym(RTLD_DEFAULT, whole))(a[0], a[1], a[2], a[3], a[4]);
  if (code == 0) return 0;
  printf("%s failed with %d\n", name, code);
  exit(1);
}

#define CALL(name, ...) callWith(#name, (const intptr_t[5]){__VA_ARGS__})
#define AT(pointer) ((intptr_t)(pointer))

static void printMemory(void) {
  size_t available = 0;
  size_t total = 0;
  CALL(MemGetInfo, AT(&available), AT(&total));
  printf("%zu free, %zu used\n", available / kMiB, (total - available) / kMiB);
}

// The weights fill 84% of a device of 100 MiB, and each kind of scratch needs more than is left.
static void overflow(void) {
  char *weights, *scratch, *pooled, *pitched;
  size_t pitch = 0;
  CALL(Malloc, AT(&weights), (intptr_t)84 * kMiB);
  CALL(Malloc, AT(&scratch), (intptr_t)20 * kMiB);
  CALL(MallocAsync, AT(&pooled), (intptr_t)17 * kMiB, 0);
  CALL(MallocPitch, AT(&pitched), AT(&pitch), kMiB, 18);
  CALL(GetLastError, 0);
  printMemory();

  struct {
    int type, device;
    void *onDevice, *onHost;
    char rest[256];
  } attributes;
  CALL(PointerGetAttributes, AT(&attributes), AT(scratch + 5));
  char value = 0;
  CALL(Memset, AT(weights), 7, kMiB);
  CALL(Memcpy, AT(scratch), AT(weights), kMiB, kInferred);
  CALL(Memcpy, AT(&value), AT(scratch + 5), 1, kToHost);
  printf("type %d, on host %d, value %d, pitch %zu\n", attributes.type, attributes.onHost != NULL,
         value, pitch);

  CALL(FreeAsync, AT(pooled), 0);
  CALL(Free, AT(pitched));
  CALL(Free, AT(scratch));
  printMemory();
}

// The mapping is private and writable, as PyTorch's is, and the program changes one of its pages.
static void mapped(const char* path) {
  const int file = open(path, O_RDONLY);
  const size_t size = lseek(file, 0, SEEK_END);
  unsigned char* source = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE, file, 0);
  const size_t changed = size / 4;
  source[changed] = 255;

  unsigned char* weights = NULL;
  void* stream = NULL;
  const size_t half = size / 2 + 3;
  CALL(Malloc, AT(&weights), AT(size));
  CALL(StreamCreate, AT(&stream));
  CALL(Memcpy, AT(weights), AT(source), 3, kToDevice);
  CALL(Memcpy, AT(weights + 3), AT(source + 3), AT(half - 3), kToDevice);
  CALL(MemcpyAsync, AT(weights + half), AT(source + half), AT(size - half), kInferred, AT(stream));
  CALL(DeviceSynchronize, 0);

  static unsigned char arrived[kMiB], expected[kMiB];
  int wrong = source[changed] != 255;
  for (size_t at = 0; at < size; at += kMiB) {
    CALL(Memcpy, AT(arrived), AT(weights + at), kMiB, kToHost);
    wrong += pread(file, expected, kMiB, (off_t)at) != kMiB;
    if (at == changed) expected[0] = 255;
    wrong += memcmp(arrived, expected, kMiB) != 0;
  }
  struct rusage usage;
  getrusage(RUSAGE_SELF, &usage);
  printf("{\"wrong\": %d, \"peakMiB\": %ld}\n", wrong, usage.ru_maxrss / 1024);
}

int main(int argc, char** argv) {
  vendor = argv[1];
  if (argc > 3) {
    mapped(argv[3]);
  } else {
    overflow();
  }
  return 0;
}
