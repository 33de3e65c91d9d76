// contexts MODEL logits|embeddings COUNT: that many contexts of one model decode a prompt each, on
// threads of their own and all at once. Prints a hash of each one's outputs.
#include <llama.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { kTokens = 256, kMostContexts = 8 };

static struct llama_model* model;
static bool embeds;
static pthread_barrier_t ready;

static void* decode(void* state) {
  uint64_t* hash = state;
  struct llama_context_params params = llama_context_default_params();
  params.n_ctx = params.n_batch = kTokens;
  params.n_ubatch = 32;
  params.n_threads = params.n_threads_batch = 1;
  params.embeddings = embeds;
  struct llama_context* context = llama_init_from_model(model, params);

  llama_batch batch = llama_batch_init(kTokens, 0, 1);
  for (int i = 0; i < kTokens; ++i, ++batch.n_tokens) {
    batch.token[i] = (llama_token)(3 + ((uint64_t)i * i + *hash) % 256);
    batch.pos[i] = i;
    batch.n_seq_id[i] = 1;
    batch.seq_id[i][0] = 0;
    batch.logits[i] = 1;
  }
  pthread_barrier_wait(&ready);
  if (llama_decode(context, batch) != 0) exit(1);

  const int width =
      embeds ? llama_model_n_embd(model) : llama_vocab_n_tokens(llama_model_get_vocab(model));
  const uint8_t* bytes =
      (const uint8_t*)(embeds ? llama_get_embeddings(context) : llama_get_logits(context));
  for (size_t i = 0; i < sizeof(float) * kTokens * width; ++i)
    *hash = *hash * 1099511628211U ^ bytes[i];
  llama_batch_free(batch);
  llama_free(context);
  return NULL;
}

int main(int argc, char** argv) {
  const unsigned long count = argc == 4 ? strtoul(argv[3], NULL, 10) : 0;
  if (count < 1 || count > kMostContexts) return 2;
  embeds = strcmp(argv[2], "embeddings") == 0;
  llama_backend_init();
  model = llama_model_load_from_file(argv[1], llama_model_default_params());
  if (!model) return 1;

  pthread_t threads[kMostContexts];
  uint64_t hashes[kMostContexts];
  pthread_barrier_init(&ready, NULL, count);
  for (size_t i = 0; i < count; ++i) {
    hashes[i] = i;
    pthread_create(&threads[i], NULL, decode, &hashes[i]);
  }
  for (size_t i = 0; i < count; ++i) {
    pthread_join(threads[i], NULL);
    printf("%016llx\n", (unsigned long long)hashes[i]);
  }
  llama_model_free(model);
  return 0;
}
