// llama.cpp 9222 prints from a thread that it does not wait for at exit, so on a busy machine the
// end of its output is lost. With this library preloaded, it waits.
#define _GNU_SOURCE  // NOLINT(bugprone-reserved-identifier)
#include <dlfcn.h>

__attribute__((destructor)) static void drainLog(void) {
  void* (*mainLog)(void) = dlsym(RTLD_DEFAULT, "_Z15common_log_mainv");
  void (*pauseLog)(void*) = dlsym(RTLD_DEFAULT, "_Z16common_log_pauseP10common_log");
  if (mainLog && pauseLog) pauseLog(mainLog());
}
