// loader NAME TWIN LIBRARY...: runs each library's main, loading it privately as language bindings
// do.
#include <dlfcn.h>

int main(int argc, char** argv) {
  for (int i = 3; i < argc; ++i) {
    void* library = dlopen(argv[i], RTLD_NOW | RTLD_LOCAL);
    if (!library || ((int (*)(int, char**))dlsym(library, "main"))(3, argv) != 0) return 2;
  }
  return 0;
}
