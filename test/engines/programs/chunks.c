// Decodes a long prompt and then single tokens, with a llama.cpp whose headers are not at hand.
// Usage: chunks LIBGGML LIBLLAMA BACKEND_FOLDER MODEL
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>

// This is larger than each struct that is passed by value, so the compiler passes it alike.
typedef struct {
  uint32_t fields[128];
} Struct;

// NOLINTNEXTLINE(bugprone-macro-parentheses): the macro takes a type.
#define CALL(Result, name, ...) ((Result (*)(__VA_ARGS__))dlsym(RTLD_DEFAULT, #name))

enum { kPrompt = 640, kChunk = 128, kGenerated = 8 };

int main(int argc, char** argv) {
  for (int i = 1; i <= 2; i++) {
    if (argc < 5 || !dlopen(argv[i], RTLD_NOW | RTLD_GLOBAL)) return 2;
  }
  CALL(void, ggml_backend_load_all_from_path, char*)(argv[3]);
  const Struct ofModel = CALL(Struct, llama_model_default_params, void)();
  Struct ofContext = CALL(Struct, llama_context_default_params, void)();
  // The first fields are the sizes of the context, of a batch and of a chunk.
  ofContext.fields[0] = ofContext.fields[1] = 1024;
  ofContext.fields[2] = kChunk;
  void* model = CALL(void*, llama_model_load_from_file, char*, Struct)(argv[4], ofModel);
  void* context = CALL(void*, llama_init_from_model, void*, Struct)(model, ofContext);

  int32_t tokens[kPrompt];
  for (int i = 0; i < kPrompt; i++) tokens[i] = 3 + i * 7 % 201;
  for (int step = 0; step <= kGenerated; step++) {
    const Struct batch =
        CALL(Struct, llama_batch_get_one, int32_t*, int)(tokens + step, step == 0 ? kPrompt : 1);
    if (CALL(int, llama_decode, void*, Struct)(context, batch) != 0) return 1;
    CALL(float*, llama_get_logits, void*)(context);
  }
  CALL(void, llama_free, void*)(context);
  return puts("done") < 0;
}
