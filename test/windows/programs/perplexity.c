// Stands in for llama-perplexity, of which no registry has a build for Windows. It takes a few of
// its flags, decodes one prompt in chunks with the real llama.dll, and writes all the logits.
#include <ggml-backend.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// The headers at hand are of another release. Only these first fields are the same in all, and a
// large struct goes by its address, so room to spare does no harm.
typedef struct {
  ggml_backend_dev_t* devices;
  char rest[1024];
} ModelParams;
typedef struct {
  uint32_t context, batch, chunk;
  char rest[1024];
} ContextParams;
typedef struct {
  int32_t count;
  int32_t* tokens;
  float* embeddings;
  int32_t *positions, *sequenceCounts, **sequences;
  int8_t* wanted;
} Batch;

// NOLINTBEGIN(readability-identifier-naming): these are llama.cpp's.
ModelParams llama_model_default_params(void);
ContextParams llama_context_default_params(void);
void* llama_model_load_from_file(const char* path, ModelParams params);
void* llama_init_from_model(void* model, ContextParams params);
void llama_set_n_threads(void* context, int32_t threads, int32_t forBatches);
Batch llama_batch_init(int32_t count, int32_t embedding, int32_t sequences);
int32_t llama_decode(void* context, Batch batch);
const float* llama_get_logits(void* context);
const void* llama_model_get_vocab(const void* model);
int32_t llama_vocab_n_tokens(const void* vocabulary);
void llama_free(void* context);
// NOLINTEND(readability-identifier-naming)

enum { kTokens = 256, kChunk = 64 };

static int refuse(const char* what, const char* text) {
  fprintf(stderr, "error: %s: %s\n", what, text);
  return 1;
}

int main(int argc, char** argv) {
  const char *path = "", *output = "", *device = "";
  for (int i = 1; i < argc; i += 2) {
    const char* value = i + 1 < argc ? argv[i + 1] : "";
    if (strcmp(argv[i], "-m") == 0) path = value;
    if (strcmp(argv[i], "--kl-divergence-base") == 0) output = value;
    if (strcmp(argv[i], "-dev") == 0) device = value;
    if (strcmp(argv[i], "-nkvo") == 0) return refuse("invalid argument", argv[i]);
    if (strchr(device, ',')) return refuse("not supported", device);
    if (strcmp(argv[i], "-ngl") == 0 && strcmp(value, "99") != 0)
      return refuse("invalid value", value);
  }
  if (strcmp(path, "dense.gguf") != 0) return refuse("unknown model architecture", path);

  ggml_backend_load_all();
  ggml_backend_dev_t devices[] = {ggml_backend_dev_by_name(device), NULL};
  ModelParams modelParams = llama_model_default_params();
  modelParams.devices = devices;
  void* model = llama_model_load_from_file(path, modelParams);
  ContextParams params = llama_context_default_params();
  params.context = params.batch = kTokens;
  params.chunk = kChunk;
  void* context = model ? llama_init_from_model(model, params) : NULL;
  if (!context) return 1;
  llama_set_n_threads(context, 1, 1);

  const int32_t vocabulary = llama_vocab_n_tokens(llama_model_get_vocab(model));
  Batch batch = llama_batch_init(kTokens, 0, 1);
  for (batch.count = 0; batch.count < kTokens; ++batch.count) {
    const int32_t i = batch.count;
    batch.tokens[i] = (i * i + 7 * i) % 251 % vocabulary;
    batch.positions[i] = i;
    batch.sequenceCounts[i] = 1;
    batch.sequences[i][0] = 0;
    batch.wanted[i] = 1;
  }
  FILE* logits = llama_decode(context, batch) == 0 ? fopen(output, "wb") : NULL;
  if (!logits) return 1;
  fwrite(llama_get_logits(context), sizeof(float) * vocabulary, kTokens, logits);
  llama_free(context);
  return fclose(logits) == 0 ? 0 : 1;
}
