// Stands in for a program with ggml linked into it: it has ggml's messages, and no shared ggml.
#include <stdio.h>

#ifdef OLLAMA
const char module[] = "github.com/ollama/ollama";
#endif

int main(int argc, char** argv) {
  return puts(argc == 1    ? "ran"
              : argv[1][0] ? "tensor write out of bounds"
                           : "tensor buffer not set") < 0;
}
