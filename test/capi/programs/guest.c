// Ordinary things that a program does with signals, descriptors and fork while work is pending.
#define _GNU_SOURCE  // NOLINT(bugprone-reserved-identifier): the C library's.
#include <fcntl.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "staging.h"

static sigjmp_buf recovery;

static void storeAndPrint(void) {
  store(target());
  finish();
  printf("stored %d\n", *target());
}

static void crash(void) {
  static const char* unmapped;
  if (!unmapped) unmapped = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  load(unmapped);
}

static void say(const char* text) {
  if (write(STDOUT_FILENO, text, strlen(text)) < 0) _exit(3);
}

static void leave(int signal) {
  say(signal == SIGSEGV ? "handled\n" : "another signal\n");
  _exit(7);
}

static void jump(int signal) { siglongjmp(recovery, signal); }

static void note(int signal) { say(signal == SIGSEGV ? "noted\n" : "another signal\n"); }

static void handle(void (*handler)(int), unsigned flags) {
  const struct sigaction action = {.sa_handler = handler, .sa_flags = (int)flags};
  EXPECT(sigaction(SIGSEGV, &action, NULL) == 0);
}

static void recoverThrice(void) {
  for (volatile int round = 0; round < 3; ++round) {
    if (sigsetjmp(recovery, 1) == 0) crash();
    say("recovered\n");
  }
}

static void storeAfterNeighbour(void) {
  setUp();
  upload();
  store(staging + BESIDE + 1);
  storeAndPrint();
}

static void loadAfterNeighbour(void) {
  setUp();
  download();
  store(staging + BESIDE + 1);
  printf("loaded %d\n", load(target()));
  finish();
}

// Rust gives each thread such a stack.
static void smallSignalStack(void) {
  const size_t size = 8192;
  const size_t page = (size_t)getpagesize();
  char* pages = mmap(NULL, page + size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  EXPECT(mprotect(pages, page, PROT_NONE) == 0);
  EXPECT(sigaltstack(&(stack_t){.ss_sp = pages + page, .ss_size = size}, NULL) == 0);
  handle(leave, SA_ONSTACK);
  setUp();
  upload();
  storeAndPrint();
  crash();
}

static void* storeWithAllBlocked(void* unused) {
  sigset_t signals;
  sigfillset(&signals);
  pthread_sigmask(SIG_BLOCK, &signals, NULL);
  storeAndPrint();
  pthread_sigmask(SIG_BLOCK, NULL, &signals);
  printf("SIGINT blocked: %d\n", sigismember(&signals, SIGINT));
  return unused;
}

static void blockedSignals(void) {
  pthread_t thread;
  setUp();
  upload();
  EXPECT(pthread_create(&thread, NULL, storeWithAllBlocked, NULL) == 0);
  pthread_join(thread, NULL);
}

static void storeInHandler(int signal) {
  (void)signal;
  store(target());
}

static void handlerThatBlocksAll(void) {
  struct sigaction action = {.sa_handler = storeInHandler};
  sigfillset(&action.sa_mask);
  EXPECT(sigaction(SIGUSR1, &action, NULL) == 0);
  setUp();
  upload();
  raise(SIGUSR1);
  finish();
  printf("stored %d\n", *target());
}

static void laterHandler(void) {
  struct sigaction seen;
  setUp();
  upload();
  printf("default before: %d\n", signal(SIGSEGV, leave) == SIG_DFL);
  EXPECT(sigaction(SIGSEGV, NULL, &seen) == 0);
  printf("own now: %d\n", seen.sa_handler == leave);
  storeAndPrint();
  crash();
}

static void earlierLongjmp(void) {
  handle(jump, 0);
  setUp();
  upload();
  recoverThrice();
  storeAndPrint();
}

static void laterLongjmp(void) {
  setUp();
  upload();
  finish();
  handle(jump, 0);
  upload();
  recoverThrice();
  storeAndPrint();
}

// The handler returns, so the load faults again, and the default action ends the process.
static void resetHandler(void) {
  handle(note, SA_RESETHAND);
  setUp();
  upload();
  storeAndPrint();
  crash();
}

static void noHandler(void) {
  setUp();
  upload();
  storeAndPrint();
  crash();
}

// As a daemon does. Its own file then takes a number that hostfence may have had.
static void closesDescriptors(void) {
  int own[8];
  setUp();
  upload();
  finish();
  closefrom(3);
  for (int i = 0; i < 8; ++i) own[i] = open("own.txt", O_WRONLY | O_CREAT | O_APPEND, 0644);
  dprintf(own[0], "own line\n");
  upload();
  storeAndPrint();
}

static atomic_int isOver;

static void* keepChecking(void* unused) {
  static int other;
  OK(hostfence_declare_stream(fence, &other, "other"));
  while (!isOver) {
    OK(hostfence_read(fence, &other, staging + STAGING - 64, 64, "tail"));
    store(staging + STAGING - 128);
    OK(hostfence_sync(fence, &other));
  }
  return unused;
}

static int statusOfChild(void) {
  int status = 0;
  EXPECT(wait(&status) > 0);
  return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

// The alarm only turns a hang into a failure.
static void forkWhileBusy(void) {
  enum { CHILDREN = 40 };
  pthread_t thread;
  int passed = 0;
  setUp();
  EXPECT(pthread_create(&thread, NULL, keepChecking, NULL) == 0);
  for (int child = 1; child <= CHILDREN; ++child) {
    if (fork() == 0) {
      alarm(10);
      upload();
      store(child == CHILDREN ? target() : staging + BESIDE);
      finish();
      _exit(0);
    }
    const int status = statusOfChild();
    if (status > 128) break;
    passed += status == 0;
  }
  isOver = 1;
  pthread_join(thread, NULL);
  printf("%d children passed, and the parent has %d\n", passed, staging[BESIDE]);
}

// The child has none of the device's threads.
static void forkWithVirtualDevice(void) {
  static char from[4] = "abc";
  static char to[4];
  hostfence_virtual_device* device = NULL;
  hostfence_virtual_stream* stream = NULL;
  OK(hostfence_virtual_create(NULL, &device));
  OK(hostfence_virtual_stream_create(device, &stream));
  OK(hostfence_virtual_copy(stream, to, from, sizeof to));
  if (fork() == 0) {
    alarm(10);
    const int works = hostfence_virtual_copy(stream, to, from, sizeof to) == HOSTFENCE_OK &&
                      hostfence_virtual_stream_sync(stream) == HOSTFENCE_OK;
    printf("child: %s\n", works ? to : hostfence_last_error());
    exit(0);
  }
  printf("status %d\n", statusOfChild());
  OK(hostfence_virtual_stream_sync(stream));
  printf("parent: %s\n", to);
}

int main(int argc, char** argv) {
  static const Case cases[] = {CASE(storeAfterNeighbour),   CASE(loadAfterNeighbour),
                               CASE(smallSignalStack),      CASE(blockedSignals),
                               CASE(handlerThatBlocksAll),  CASE(laterHandler),
                               CASE(earlierLongjmp),        CASE(laterLongjmp),
                               CASE(resetHandler),          CASE(noHandler),
                               CASE(closesDescriptors),     CASE(forkWhileBusy),
                               CASE(forkWithVirtualDevice), {NULL, NULL}};
  return runCase(cases, argc, argv);
}
