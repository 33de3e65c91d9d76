// loader LIBRARY ARGS...: runs a library's main, loading it privately as language bindings do.
#include <dlfcn.h>

int main(int argc, char** argv) {
  void* library = dlopen(argv[1], RTLD_NOW | RTLD_LOCAL);
  if (!library) return 2;
  return ((int (*)(int, char**))dlsym(library, "main"))(argc - 1, argv + 1);
}
