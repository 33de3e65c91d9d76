// A race in a process that lacks what a report needs, and checks that are left incomplete.
#define _GNU_SOURCE  // NOLINT(bugprone-reserved-identifier): the C library's.
#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "staging.h"

// DECLARED=1 makes it a declared write in place of a raw one. Its status is ignored, as is usual.
static void overwrite(void) {
  if (getenv("DECLARED")) {
    hostfence_write(fence, HOSTFENCE_HOST, target(), 1, "tokens");
  } else {
    store(target());
  }
  finish();
}

static void prepare(void) {
  setUp();
  upload();
}

static void limit(__rlimit_resource_t resource, rlim_t most) {
  EXPECT(setrlimit(resource, &(struct rlimit){most, most}) == 0);
}

static void plain(void) {
  prepare();
  overwrite();
}

static void noDescriptors(void) {
  prepare();
  limit(RLIMIT_NOFILE, 64);
  while (open("/dev/null", O_RDONLY) >= 0) {
  }
  overwrite();
}

// No thread can start either, for want of a stack.
static void noMappings(void) {
  prepare();
  limit(RLIMIT_AS, 0);
  overwrite();
}

// Every write to a file fails, as on a full disk.
static void noRoomInFiles(void) {
  prepare();
  signal(SIGXFSZ, SIG_IGN);
  limit(RLIMIT_FSIZE, 0);
  overwrite();
}

// Only root has privileges to drop. Anyone may give up the right to start threads and processes.
static void noPrivileges(void) {
  enum { NOBODY = 65534 };
  if (geteuid() == 0) EXPECT(setgid(NOBODY) == 0 && setuid(NOBODY) == 0);
  limit(RLIMIT_NPROC, 0);
  plain();
}

static void closedErrorPipe(void) {
  int ends[2];
  EXPECT(pipe(ends) == 0 && dup2(ends[1], STDERR_FILENO) >= 0 && close(ends[0]) == 0);
  plain();
}

static void fullErrorFile(void) {
  EXPECT(dup2(open("/dev/full", O_WRONLY), STDERR_FILENO) >= 0);
  plain();
}

static void childAfterRace(void) {
  int status = 0;
  plain();
  if (fork() == 0) {
    upload();
    finish();
    exit(0);
  }
  EXPECT(wait(&status) > 0);
  printf("the child gave %d\n", WEXITSTATUS(status));
}

static void undeclaredOperand(void) {
  static char weight[16];
  setUp();
  const hostfence_range ranges[] = {{.address = weight, .size = sizeof weight, .label = "weight"},
                                    {.address = staging, .size = PENDING, .label = "chunk"}};
  hostfence_access(fence, &queue, ranges, 2, "matmul");
  overwrite();
}

// The clean twin stores the value that is there.
static void pastCompareLimit(void) {
  const size_t size = (size_t)300 << 20;
  char* weights = calloc(size, 1);
  setUp();
  OK(hostfence_declare_buffer(fence, weights, size, HOSTFENCE_MEMORY_HOST, "weights"));
  OK(hostfence_read(fence, &queue, weights, size, "chunk"));
  *(volatile char*)&weights[size - 1] = (char)racy;
  finish();
}

static void pendingDownload(void) {
  setUp();
  download();
  finish();
}

static void hostileLabel(void) {
  setUp();
  OK(hostfence_read(fence, &queue, staging, PENDING,
                    "a\n##[error]b\n::error::c \xe2\x80\xae d \x1b[2J"));
  overwrite();
}

int main(int argc, char** argv) {
  static const Case cases[] = {CASE(plain),
                               CASE(noDescriptors),
                               CASE(noMappings),
                               CASE(noRoomInFiles),
                               CASE(noPrivileges),
                               CASE(closedErrorPipe),
                               CASE(fullErrorFile),
                               CASE(childAfterRace),
                               CASE(undeclaredOperand),
                               CASE(pastCompareLimit),
                               CASE(pendingDownload),
                               CASE(hostileLabel),
                               {NULL, NULL}};
  return runCase(cases, argc, argv);
}
