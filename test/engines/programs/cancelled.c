// cancelled MODEL racy|clean: a server cancels a request by clearing the cache, while that
// request's last decode is queued, and then reads its logit. The clean twin waits before it clears.
#include <llama.h>
#include <stdio.h>
#include <string.h>

enum { kPrompt = 16 };

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  llama_backend_init();
  struct llama_model* model = llama_model_load_from_file(argv[1], llama_model_default_params());
  if (!model) return 1;
  struct llama_context_params params = llama_context_default_params();
  params.n_ctx = 256;
  params.n_threads = params.n_threads_batch = 1;
  struct llama_context* context = llama_init_from_model(model, params);

  llama_token tokens[kPrompt + 1];
  for (int i = 0; i <= kPrompt; ++i) tokens[i] = 100 + i;
  if (llama_decode(context, llama_batch_get_one(tokens, kPrompt)) != 0) return 1;
  llama_synchronize(context);
  if (llama_decode(context, llama_batch_get_one(tokens + kPrompt, 1)) != 0) return 1;
  if (strcmp(argv[2], "clean") == 0) llama_synchronize(context);
  llama_memory_clear(llama_get_memory(context), true);
  printf("%a\n", llama_get_logits_ith(context, -1)[100]);

  llama_free(context);
  llama_model_free(model);
  return 0;
}
