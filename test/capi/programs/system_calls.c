// The kernel reads and writes guarded memory on the program's behalf.
#define _GNU_SOURCE  // NOLINT(bugprone-reserved-identifier): the C library's.
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <unistd.h>

#include "staging.h"

// Each has the five bytes "token" to read.
static int fileWithToken(void) {
  const int file = memfd_create("token", 0);
  EXPECT(pwrite(file, "token", 5, 0) == 5);
  return file;
}

static int socketWithToken(void) {
  int ends[2];
  EXPECT(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0 && write(ends[1], "token", 5) == 5);
  return ends[0];
}

static char* pendingTarget(void) {
  setUp();
  upload();
  return target();
}

static void print(ssize_t result, const char* bytes) {
  finish();
  printf("%zd %s\n", result, bytes);
}

static void byRead(void) {
  char* to = pendingTarget();
  print(read(fileWithToken(), to, 5), to);
}

static void byPread(void) {
  char* to = pendingTarget();
  print(pread(fileWithToken(), to, 5, 0), to);
}

static void byReadv(void) {
  char* to = pendingTarget();
  const struct iovec pieces[] = {{to, 5}, {staging + 100, 5}};
  print(readv(fileWithToken(), pieces, 2), to);
}

static void byRecv(void) {
  char* to = pendingTarget();
  print(recv(socketWithToken(), to, 5, 0), to);
}

// Unbuffered, a stream hands the program's memory to the kernel.
static void byFread(void) {
  char* to = pendingTarget();
  FILE* stream = fdopen(fileWithToken(), "r");
  setvbuf(stream, NULL, _IONBF, 0);
  print((ssize_t)fread(to, 1, 5, stream), to);
}

// The room that it asks for reaches the pending bytes, and only the racy twin's data does.
static void shortRead(void) {
  setUp();
  OK(hostfence_read(fence, &queue, staging + (racy ? 4 : 5), 100, "chunk"));
  print(read(fileWithToken(), staging, 1000), staging);
}

static void byWrite(void) {
  char copy[6] = "";
  const int file = memfd_create("copy", 0);
  setUp();
  memcpy(target(), "token", sizeof copy);
  download();
  const ssize_t result = write(file, target(), 5);
  EXPECT(pread(file, copy, 5, 0) == 5);
  print(result, copy);
}

int main(int argc, char** argv) {
  static const Case cases[] = {CASE(byRead),  CASE(byPread),   CASE(byReadv), CASE(byRecv),
                               CASE(byFread), CASE(shortRead), CASE(byWrite), {NULL, NULL}};
  return runCase(cases, argc, argv);
}
