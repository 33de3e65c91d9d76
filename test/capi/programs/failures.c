// Fails one of the operations that hostfence makes from a racy access on, or all from that one on.
// It is run as `failures declared|trapped|compared memory|system once|onward NUMBER`, and prints
// "failed" if it got as far as the operation of that number.
#define _GNU_SOURCE  // NOLINT(bugprone-reserved-identifier): the C library's.
#undef _FORTIFY_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <spawn.h>
#include <stdarg.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "staging.h"

typedef enum { NOTHING, MEMORY, SYSTEM } Family;

static Family failing;
static long untilFailure;
static int failsOnward;

static int fails(Family family, int error) {
  if (family != failing) return 0;
  const long left = --untilFailure;
  if (left == 0) syscall(SYS_write, STDOUT_FILENO, "failed\n", 7);
  if (left > 0 || (left < 0 && !failsOnward)) return 0;
  errno = error;
  return 1;
}

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): the C library's.
void* __libc_malloc(size_t size);
void* __libc_calloc(size_t count, size_t size);
void* __libc_realloc(void* old, size_t size);

void* malloc(size_t size) { return fails(MEMORY, ENOMEM) ? NULL : __libc_malloc(size); }
void* calloc(size_t count, size_t size) {
  return fails(MEMORY, ENOMEM) ? NULL : __libc_calloc(count, size);
}
void* realloc(void* old, size_t size) {
  return fails(MEMORY, ENOMEM) ? NULL : __libc_realloc(old, size);
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

// clang-format off
// NOLINTBEGIN(bugprone-macro-parentheses): these are types and lists.
#define FAILING(name, result, error, failure, parameters, arguments)          \
  result name parameters {                                                    \
    if (fails(SYSTEM, error)) return failure;                                 \
    return (__extension__(result(*) parameters) dlsym(RTLD_NEXT, #name)) arguments; \
  }
// NOLINTEND(bugprone-macro-parentheses)

FAILING(mmap, void*, ENOMEM, MAP_FAILED, (void* at, size_t size, int access, int flags, int file, off_t offset), (at, size, access, flags, file, offset))
FAILING(pthread_create, int, EAGAIN, EAGAIN, (pthread_t* thread, const pthread_attr_t* how, void* (*body)(void*), void* user), (thread, how, body, user))
FAILING(posix_spawnp, int, EAGAIN, EAGAIN, (pid_t* child, const char* name, const posix_spawn_file_actions_t* actions, const posix_spawnattr_t* how, char* const words[], char* const variables[]), (child, name, actions, how, words, variables))
FAILING(pipe2, int, EMFILE, -1, (int ends[2], int flags), (ends, flags))
FAILING(read, ssize_t, EIO, -1, (int file, void* to, size_t size), (file, to, size))
FAILING(write, ssize_t, ENOSPC, -1, (int file, const void* from, size_t size), (file, from, size))
FAILING(pwrite, ssize_t, ENOSPC, -1, (int file, const void* from, size_t size, off_t at), (file, from, size, at))
FAILING(ftruncate, int, EIO, -1, (int file, off_t size), (file, size))
FAILING(lseek, off_t, EBADF, -1, (int file, off_t offset, int from), (file, offset, from))
FAILING(fstat, int, EIO, -1, (int file, struct stat* status), (file, status))
FAILING(flock, int, ENOLCK, -1, (int file, int operation), (file, operation))
FAILING(rename, int, ENOSPC, -1, (const char* from, const char* to), (from, to))
FAILING(readlink, ssize_t, EACCES, -1, (const char* path, char* to, size_t size), (path, to, size))
// clang-format on

int open(const char* path, int flags, ...) {
  va_list more;
  va_start(more, flags);
  const mode_t mode = flags & O_CREAT ? va_arg(more, mode_t) : 0;
  va_end(more);
  return fails(SYSTEM, EMFILE) ? -1 : (int)syscall(SYS_openat, AT_FDCWD, path, flags, mode);
}

int main(int argc, char** argv) {
  if (argc != 5) return 2;
  setUp();
  if (strcmp(argv[1], "compared") == 0)
    OK(hostfence_guard_buffer(fence, staging, HOSTFENCE_GUARD_COMPARE));
  upload();
  failsOnward = strcmp(argv[3], "onward") == 0;
  untilFailure = strtol(argv[4], NULL, 10);
  failing = strcmp(argv[2], "memory") == 0 ? MEMORY : SYSTEM;
  if (strcmp(argv[1], "declared") == 0) {
    hostfence_write(fence, HOSTFENCE_HOST, staging, 1, "tokens");
  } else {
    store(staging);
  }
  finish();
  return 0;
}
