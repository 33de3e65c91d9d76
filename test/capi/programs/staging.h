// What the programs share that test hostfence as a guest: one trapped buffer, whose first half
// page a stream uses. Each of them is run as PROGRAM CASE racy|clean.
#pragma once

#include "driver.h"

enum { PENDING = 2048, BESIDE = 3000, STAGING = 1 << 16 };

static hostfence_context* fence;
static char* staging;
static int queue;
static int racy;

static inline void setUp(void) {
  void* memory = NULL;
  fence = hostfence_default();
  OK(hostfence_host_alloc(fence, STAGING, "staging", &memory));
  OK(hostfence_guard_buffer(fence, memory, HOSTFENCE_GUARD_TRAP));
  OK(hostfence_declare_stream(fence, &queue, "gpu"));
  staging = memory;
}

static inline void upload(void) { OK(hostfence_read(fence, &queue, staging, PENDING, "chunk")); }
static inline void download(void) { OK(hostfence_write(fence, &queue, staging, PENDING, "chunk")); }
static inline void finish(void) { hostfence_sync(fence, &queue); }

// The clean twin's bytes share a page with the pending ones, so that it faults too.
static inline char* target(void) { return staging + (racy ? 0 : BESIDE); }

__attribute__((noinline, weak)) void store(char* address) { ++*(volatile char*)address; }
__attribute__((noinline, weak)) char load(const char* address) {
  return *(const volatile char*)address;
}

typedef struct {
  const char* name;
  void (*run)(void);
} Case;

#define CASE(name) {#name, name}

// The list ends with a null name.
static inline int runCase(const Case* each, int argc, char** argv) {
  setvbuf(stdout, NULL, _IONBF, 0);
  for (; argc == 3 && each->name; ++each) {
    if (strcmp(argv[1], each->name) != 0) continue;
    racy = strcmp(argv[2], "racy") == 0;
    each->run();
    return 0;
  }
  return 2;
}
