// A backend of the user's own, which only says that ggml has loaded it.
#include <stdio.h>

// NOLINTNEXTLINE(readability-identifier-naming): ggml calls it by this name.
__declspec(dllexport) void* ggml_backend_init(void) {
  puts("the other backend is loaded");
  return NULL;
}
