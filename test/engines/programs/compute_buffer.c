// compute_buffer VOCABULARY WIDTH FEED_FORWARD HEADS KV_HEADS LAYERS CONTEXT TOKENS: the bytes that
// ggml's allocator needs for a dense transformer, first with the inputs kept elsewhere and then
// with them included.
#include <ggml-alloc.h>
#include <ggml-backend.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct ggml_tensor Tensor;

static int64_t vocabulary, width, feedForward, heads, kvHeads, layers, context, tokens;
static struct ggml_context* ctx;

// The allocator leaves alone a tensor that has data. Nothing is computed, so any address will do.
static Tensor* elsewhere(Tensor* tensor) {
  tensor->data = tensor;
  return tensor;
}

static Tensor* weight(int64_t columns, int64_t rows) {
  return elsewhere(ggml_new_tensor_2d(ctx, GGML_TYPE_F16, columns, rows));
}

static Tensor* linear(Tensor* x, int64_t size) {
  return ggml_mul_mat(ctx, weight(x->ne[0], size), x);
}

static Tensor* norm(Tensor* x) {
  return ggml_mul(ctx, ggml_rms_norm(ctx, x, 1e-5F), weight(width, 1));
}

static Tensor* splitHeads(Tensor* x) {
  const int64_t size = width / heads;
  return ggml_reshape_3d(ctx, x, size, x->ne[0] / size, x->ne[1]);
}

static Tensor* turn(Tensor* x, Tensor* positions) {
  return ggml_rope(ctx, splitHeads(x), positions, (int)(width / heads), 0);
}

static Tensor* attend(Tensor* x, Tensor* positions, Tensor* mask) {
  const int64_t kvWidth = width / heads * kvHeads;
  Tensor* newKeys = ggml_reshape_2d(ctx, turn(linear(x, kvWidth), positions), kvWidth, tokens);
  Tensor* keys = ggml_set_rows(ctx, weight(kvWidth, context), newKeys, positions);
  Tensor* values = ggml_set_rows(ctx, weight(kvWidth, context), linear(x, kvWidth), positions);
  Tensor* queries = ggml_permute(ctx, turn(linear(x, width), positions), 0, 2, 1, 3);
  Tensor* scores = ggml_mul_mat(ctx, ggml_permute(ctx, splitHeads(keys), 0, 2, 1, 3), queries);
  Tensor* mixed =
      ggml_mul_mat(ctx, ggml_cont(ctx, ggml_permute(ctx, splitHeads(values), 1, 2, 0, 3)),
                   ggml_soft_max_ext(ctx, scores, mask, 1.0F, 0.0F));
  return linear(ggml_cont_2d(ctx, ggml_permute(ctx, mixed, 0, 2, 1, 3), width, tokens), width);
}

static size_t bytesNeeded(bool withInputs) {
  ctx = ggml_init((struct ggml_init_params){.mem_size = 1 << 24, .no_alloc = true});
  Tensor* inputs[] = {ggml_new_tensor_1d(ctx, GGML_TYPE_I32, tokens),
                      ggml_new_tensor_1d(ctx, GGML_TYPE_I32, tokens),
                      ggml_new_tensor_2d(ctx, GGML_TYPE_F32, context, tokens)};
  for (int i = 0; i < 3; ++i) ggml_set_input(withInputs ? inputs[i] : elsewhere(inputs[i]));

  Tensor* x = ggml_get_rows(ctx, weight(width, vocabulary), inputs[0]);
  for (int64_t layer = 0; layer < layers; ++layer) {
    x = ggml_add(ctx, x, attend(norm(x), inputs[1], inputs[2]));
    Tensor* normed = norm(x);
    Tensor* gate = ggml_silu(ctx, linear(normed, feedForward));
    x = ggml_add(ctx, x, linear(ggml_mul(ctx, gate, linear(normed, feedForward)), width));
  }
  Tensor* logits = linear(norm(x), vocabulary);
  ggml_set_output(logits);
  struct ggml_cgraph* graph = ggml_new_graph_custom(ctx, 8192, false);
  ggml_build_forward_expand(graph, logits);

  size_t size = 0;
  ggml_gallocr_t allocator = ggml_gallocr_new(ggml_backend_cpu_buffer_type());
  ggml_gallocr_reserve_n_size(allocator, graph, NULL, NULL, &size);
  ggml_gallocr_free(allocator);
  ggml_free(ctx);
  return size;
}

int main(int argc, char** argv) {
  int64_t* shape[] = {&vocabulary, &width,  &feedForward, &heads,
                      &kvHeads,    &layers, &context,     &tokens};
  if (argc != 9) return 2;
  for (int i = 0; i < 8; ++i) *shape[i] = strtoll(argv[i + 1], NULL, 10);
  printf("%zu %zu\n", bytesNeeded(false), bytesNeeded(true));
  return 0;
}
