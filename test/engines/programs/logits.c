// logits MODEL TOKENS OUTPUT CHUNK: llama.cpp's logits for every token. Both files are raw arrays.
#include <llama.h>
#include <stdio.h>
#include <stdlib.h>

enum { kMostTokens = 1024 };

int main(int argc, char** argv) {
  if (argc != 5) return 2;
  FILE* input = fopen(argv[2], "rb");
  FILE* output = fopen(argv[3], "wb");
  if (!input || !output) return 2;

  llama_backend_init();
  struct llama_model* model = llama_model_load_from_file(argv[1], llama_model_default_params());
  if (!model) return 1;
  struct llama_context_params params = llama_context_default_params();
  params.n_ctx = params.n_batch = kMostTokens;
  params.n_ubatch = (uint32_t)strtoul(argv[4], NULL, 10);
  params.n_threads = params.n_threads_batch = 2;
  // Full precision throughout, so that a comparison can be tight.
  params.type_k = params.type_v = GGML_TYPE_F32;
  params.flash_attn_type = LLAMA_FLASH_ATTN_TYPE_DISABLED;
  struct llama_context* context = llama_init_from_model(model, params);
  if (!context) return 1;

  struct llama_batch batch = llama_batch_init(kMostTokens, 0, 1);
  batch.n_tokens = (int32_t)fread(batch.token, sizeof(llama_token), kMostTokens, input);
  for (int i = 0; i < batch.n_tokens; ++i) {
    batch.pos[i] = i;
    batch.n_seq_id[i] = 1;
    batch.seq_id[i][0] = 0;
    batch.logits[i] = 1;
  }
  if (llama_decode(context, batch) != 0) return 1;
  const size_t row = (size_t)llama_vocab_n_tokens(llama_model_get_vocab(model));
  fwrite(llama_get_logits(context), sizeof(float) * row, (size_t)batch.n_tokens, output);

  llama_free(context);
  llama_model_free(model);
  return fclose(output) == 0 ? 0 : 1;
}
