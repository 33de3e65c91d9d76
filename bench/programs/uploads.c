// uploads COUNT LAYOUT [RACY]: has that many uploads pending under the compare guard, then waits
// for one after the other, and prints the processor's time in seconds. With RACY it stores into
// that upload's source first.
//
// LAYOUT is `slices` of one buffer, separate `buffers`, or a `prefix` of one buffer that grows.
#include <hostfence.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { UPLOAD = 4096 };

int main(int argc, char** argv) {
  if (argc < 3) return 2;
  const size_t count = strtoul(argv[1], NULL, 10);
  const int isSeparate = strcmp(argv[2], "buffers") == 0;
  const int isPrefix = strcmp(argv[2], "prefix") == 0;
  char* staging = malloc(count * UPLOAD);
  memset(staging, 1, count * UPLOAD);
  static int stream;
  hostfence_context* context = hostfence_default();
  hostfence_declare_stream(context, &stream, "gpu");

  const clock_t start = clock();
  for (size_t i = 0; i < (isSeparate ? count : 1); ++i) {
    hostfence_declare_buffer(context, staging + i * UPLOAD, isSeparate ? UPLOAD : count * UPLOAD,
                             HOSTFENCE_MEMORY_HOST, "staging");
  }
  for (size_t i = 0; i < count; ++i) {
    const size_t first = isPrefix ? 0 : i;
    hostfence_read(context, &stream, staging + first * UPLOAD, (i + 1 - first) * UPLOAD, "upload");
    hostfence_record(context, staging + i, &stream);
  }
  if (argc > 3) staging[strtoul(argv[3], NULL, 10) * UPLOAD + 5] = 2;
  for (size_t i = 0; i < count; ++i) hostfence_wait(context, HOSTFENCE_HOST, staging + i);
  printf("%f\n", (double)(clock() - start) / CLOCKS_PER_SEC);
  free(staging);
  return 0;
}
