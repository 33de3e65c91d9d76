// ggml_plan LAYERS REPEATS: times ggml's scheduler on the graph of src/demo/llama-graph.ts, with
// the sizes of bench/scheduler.ts, over a GPU and the CPU.
#include <ggml-alloc.h>
#include <ggml-backend.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

typedef struct ggml_tensor Tensor;

enum { kWidth = 16, kHeadSize = 8, kContext = 16, kTokens = 1, kMostNodes = 4096 };

static struct ggml_context* ctx;
static struct ggml_context* weights;
static Tensor* nextWeight;

// The first graph makes the weights, and later ones take them again in order.
static Tensor* weight(int64_t columns, int64_t rows) {
  if (!nextWeight) return ggml_new_tensor_2d(weights, GGML_TYPE_F32, columns, rows);
  Tensor* taken = nextWeight;
  nextWeight = ggml_get_next_tensor(weights, taken);
  return taken;
}

static Tensor* input(enum ggml_type type, int64_t columns, int64_t rows) {
  Tensor* tensor = ggml_new_tensor_2d(ctx, type, columns, rows);
  ggml_set_input(tensor);
  return tensor;
}

static Tensor* linear(Tensor* x) { return ggml_mul_mat(ctx, weight(kWidth, kWidth), x); }

static Tensor* norm(Tensor* x) {
  return ggml_mul(ctx, ggml_rms_norm(ctx, x, 1e-5F), weight(kWidth, 1));
}

static Tensor* splitHeads(Tensor* x) {
  return ggml_reshape_3d(ctx, x, kHeadSize, kWidth / kHeadSize, x->ne[1]);
}

static Tensor* joinHeads(Tensor* x) { return ggml_reshape_2d(ctx, x, kWidth, kTokens); }

static Tensor* byHead(Tensor* x) { return ggml_permute(ctx, x, 0, 2, 1, 3); }

static Tensor* attend(Tensor* x, Tensor* positions, Tensor* mask) {
  Tensor* key = joinHeads(ggml_rope(ctx, splitHeads(linear(x)), positions, kHeadSize, 0));
  Tensor* keys = ggml_set_rows(ctx, weight(kWidth, kContext), key, positions);
  Tensor* value = linear(x);
  Tensor* values = ggml_set_rows(ctx, weight(kWidth, kContext), value, positions);
  Tensor* queries = byHead(ggml_rope(ctx, splitHeads(linear(x)), positions, kHeadSize, 0));
  Tensor* scores = ggml_scale(ctx, ggml_mul_mat(ctx, byHead(splitHeads(keys)), queries), 0.5F);
  Tensor* mixed =
      ggml_mul_mat(ctx, ggml_cont(ctx, ggml_permute(ctx, splitHeads(values), 1, 2, 0, 3)),
                   ggml_soft_max(ctx, ggml_add(ctx, scores, mask)));
  return linear(joinHeads(ggml_cont(ctx, byHead(mixed))));
}

static struct ggml_cgraph* build(long layers) {
  ggml_reset(ctx);
  nextWeight = ggml_get_first_tensor(weights);
  Tensor* positions = input(GGML_TYPE_I32, kTokens, 1);
  Tensor* mask = input(GGML_TYPE_F32, kContext, kTokens);
  Tensor* x = ggml_get_rows(ctx, weight(kWidth, kWidth), input(GGML_TYPE_I32, kTokens, 1));
  for (long layer = 0; layer < layers; ++layer) {
    x = ggml_add(ctx, x, attend(norm(x), positions, mask));
    Tensor* normed = norm(x);
    Tensor* gate = ggml_silu(ctx, linear(normed));
    x = ggml_add(ctx, x, linear(ggml_mul(ctx, gate, linear(normed))));
  }
  Tensor* logits = linear(norm(x));
  ggml_set_output(logits);
  struct ggml_cgraph* graph = ggml_new_graph_custom(ctx, kMostNodes, false);
  ggml_build_forward_expand(graph, logits);
  return graph;
}

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  const long layers = strtol(argv[1], NULL, 10);
  const long repeats = strtol(argv[2], NULL, 10);
  ggml_backend_t backends[] = {ggml_backend_init_best(),
                               ggml_backend_init_by_type(GGML_BACKEND_DEVICE_TYPE_CPU, NULL)};
  const struct ggml_init_params room = {.mem_size = 1 << 24, .no_alloc = true};
  ctx = ggml_init(room);
  weights = ggml_init(room);
  struct ggml_cgraph* graph = build(layers);
  ggml_backend_buffer_set_usage(ggml_backend_alloc_ctx_tensors(weights, backends[0]),
                                GGML_BACKEND_BUFFER_USAGE_WEIGHTS);
  int ops = 0;
  for (int i = 0; i < ggml_graph_n_nodes(graph); ++i) {
    const enum ggml_op op = ggml_graph_node(graph, i)->op;
    ops += op != GGML_OP_RESHAPE && op != GGML_OP_PERMUTE;
  }
  printf("{\"device\": \"%s\", \"nodes\": %d, \"ops\": %d, \"samples\": [",
         ggml_backend_name(backends[0]), ggml_graph_n_nodes(graph), ops);

  ggml_backend_sched_t scheduler = ggml_backend_sched_new(backends, NULL, 2, kMostNodes, 0, 1);
  for (long i = 0; i < repeats; ++i) {
    const double buildStart = now();
    graph = build(layers);
    // This places, splits and assigns offsets, as for a graph that it has not seen.
    const double start = now();
    if (!ggml_backend_sched_reserve(scheduler, graph)) return 1;
    const double end = now();
    printf("%s{\"plan\": %g, \"whole\": %g}", i == 0 ? "" : ", ", end - start, end - buildStart);
  }
  puts("]}");
  return 0;
}
