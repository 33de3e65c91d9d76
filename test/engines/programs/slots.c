// What GPU kernels assume of the memory around their operands, and results that a graph writes into
// host memory.
#include <ggml-alloc.h>
#include <stdint.h>

#include "rig.h"

enum { kRoomy = 1 << 20 };

static ggml_backend_buffer_type_t pinnedType(const Rig* rig) {
  return ggml_backend_dev_host_buffer_type(rig->device);
}

// Puts the tensor at the start of a zeroed, pinned buffer of `size` bytes.
static Tensor* pin(const Rig* rig, Tensor* tensor, size_t size) {
  ggml_backend_buffer_t buffer = ggml_backend_buft_alloc_buffer(pinnedType(rig), size);
  ggml_backend_buffer_clear(buffer, 0);
  ggml_backend_tensor_alloc(buffer, tensor, ggml_backend_buffer_get_base(buffer));
  return tensor;
}

// Gives device memory to every tensor that has none, and submits the graph of `result`.
static Tensor* compute(Rig* rig, Tensor* result) {
  ggml_backend_buffer_clear(ggml_backend_alloc_ctx_tensors(rig->context, rig->backend), 0);
  rig->graph = ggml_new_graph(rig->context);
  ggml_build_forward_expand(rig->graph, result);
  submit(rig);
  return result;
}

// Two sequences of five tokens attend to 256 keys, under a mask in a buffer of `size` bytes.
static void attend(Rig* rig, size_t size) {
  struct ggml_context* context = rig->context;
  Tensor* queries = ggml_new_tensor_4d(context, GGML_TYPE_F32, 64, 5, 1, 2);
  Tensor* keys = ggml_new_tensor_4d(context, GGML_TYPE_F16, 64, 256, 1, 2);
  Tensor* mask = ggml_set_name(ggml_new_tensor_4d(context, GGML_TYPE_F16, 256, 5, 1, 2), "mask");
  pin(rig, mask, size);
  print(rig, compute(rig, ggml_flash_attn_ext(context, queries, keys, keys, mask, 1, 0, 0)));
}

static void roomyMask(Rig rig) { attend(&rig, kRoomy); }

static void tightMask(Rig rig) { attend(&rig, 8192); }

// The matrix has 128 rows of one block, and ends 4,096 bytes into a buffer of `size` bytes.
static void multiply(Rig* rig, size_t size) {
  Tensor* matrix = ggml_set_name(ggml_new_tensor_2d(rig->context, GGML_TYPE_Q4_0, 32, 128), "q");
  pin(rig, matrix, size);
  matrix->data = (char*)matrix->data + 1792;
  Tensor* vector = ggml_new_tensor_1d(rig->context, GGML_TYPE_F32, 32);
  print(rig, compute(rig, ggml_mul_mat(rig->context, matrix, vector)));
}

static void roomyMatrix(Rig rig) { multiply(&rig, kRoomy); }

static void tightMatrix(Rig rig) { multiply(&rig, 4096); }

// A kernel that counts the non-zero bytes in the 512 elements after its quantized operand.
static void countPadding(Tensor* result, int thread, int threads, void* unused) {
  (void)thread, (void)threads, (void)unused;
  const uint8_t* end = (const uint8_t*)result->src[0]->data + ggml_nbytes(result->src[0]);
  float count = 0;
  for (size_t i = 0; i < ggml_row_size(result->src[0]->type, 512); ++i) count += end[i] ? 1 : 0;
  *(float*)result->data = count;
}

static Tensor* kernelOn(const Rig* rig, ggml_custom_op_t kernel, Tensor** operands, int count) {
  return ggml_custom_4d(rig->context, GGML_TYPE_F32, 1, 1, 1, 1, operands, count, kernel, 1, NULL);
}

// An earlier graph leaves NaNs all over the slot.
static void stalePadding(Rig rig) {
  Tensor* nans = pin(&rig, ggml_new_tensor_1d(rig.context, GGML_TYPE_F32, 4096), kRoomy);
  memset(nans->data, 0xff, ggml_nbytes(nans));
  compute(&rig, ggml_sum(rig.context, nans));
  ggml_backend_synchronize(rig.backend);
  Tensor* matrix = pin(&rig, ggml_new_tensor_2d(rig.context, GGML_TYPE_Q4_0, 32, 2), kRoomy);
  print(&rig, compute(&rig, kernelOn(&rig, countPadding, &matrix, 1)));
}

// A kernel that gives 1,000 times the distance between two operands, plus the first one's address
// modulo 256.
static void measure(Tensor* result, int thread, int threads, void* unused) {
  (void)thread, (void)threads, (void)unused;
  const uintptr_t first = (uintptr_t)result->src[0]->data;
  const uintptr_t second = (uintptr_t)result->src[1]->data;
  const uintptr_t both = 1000 * (second - first) + first % 256;
  *(float*)result->data = (float)both;
}

static void twoViews(Rig rig) {
  Tensor* root = pin(&rig, ggml_new_tensor_1d(rig.context, GGML_TYPE_F32, 1024), kRoomy);
  Tensor* views[] = {ggml_view_1d(rig.context, root, 1, 272),
                     ggml_view_1d(rig.context, root, 1, 872)};
  print(&rig, compute(&rig, kernelOn(&rig, measure, views, 2)));
}

// The rest are like a model's first layer. The CPU looks up an embedding, and the device doubles it
// in place and adds that to its total.
typedef struct {
  Rig rig;
  ggml_backend_sched_t scheduler;
  ggml_backend_t cpu;
  Tensor* doubled;
  Tensor* sum;
} Layer;

static Layer newLayer(Rig rig) {
  Layer layer = {.rig = rig, .cpu = ggml_backend_init_by_name("CPU", NULL)};
  ggml_backend_t backends[] = {rig.backend, layer.cpu};
  ggml_backend_buffer_type_t types[] = {ggml_backend_dev_buffer_type(rig.device), pinnedType(&rig)};
  layer.scheduler = ggml_backend_sched_new(backends, types, 2, 64, false, false);
  Tensor* embedding = ggml_dup(rig.context, rig.input);
  layer.doubled = ggml_set_name(ggml_scale(rig.context, embedding, 2), "doubled");
  layer.sum = ggml_add_inplace(rig.context, rig.total, layer.doubled);
  layer.rig.graph = ggml_new_graph(rig.context);
  ggml_build_forward_expand(layer.rig.graph, layer.sum);
  ggml_backend_sched_set_tensor_backend(layer.scheduler, embedding, layer.cpu);
  ggml_backend_sched_set_tensor_backend(layer.scheduler, layer.doubled, rig.backend);
  return layer;
}

static void runLayer(const Layer* layer, const Tensor* shown) {
  // A compute would allocate too, but would first forget which backends were chosen.
  ggml_backend_sched_alloc_graph(layer->scheduler, layer->rig.graph);
  for (int value = 1; value <= 1000; value *= 10) {
    store(layer->rig.input, 0, (float)value);
    ggml_backend_sched_graph_compute_async(layer->scheduler, layer->rig.graph);
    waitIfClean(&layer->rig);
  }
  print(&layer->rig, shown);
}

static Tensor* alsoCompute(const Layer* layer, Tensor* result, ggml_backend_t backend) {
  ggml_build_forward_expand(layer->rig.graph, result);
  ggml_backend_sched_set_tensor_backend(layer->scheduler, result, backend);
  return result;
}

static void privateResult(Rig rig) {
  const Layer layer = newLayer(rig);
  runLayer(&layer, rig.total);
}

static void privateView(Rig rig) {
  const Layer layer = newLayer(rig);
  Tensor* view = ggml_reshape_1d(rig.context, layer.doubled, 1);
  alsoCompute(&layer, ggml_add_inplace(rig.context, layer.sum, view), rig.backend);
  runLayer(&layer, rig.total);
}

static void flaggedResult(Rig rig) {
  const Layer layer = newLayer(rig);
  ggml_set_output(layer.doubled);
  runLayer(&layer, layer.doubled);
}

// The last node has no flag, and is computed in place as well.
static void finalResult(Rig rig) {
  const Layer layer = newLayer(rig);
  runLayer(&layer, alsoCompute(&layer, ggml_scale(rig.context, layer.doubled, 3), rig.backend));
}

static void resultForCpu(Rig rig) {
  const Layer layer = newLayer(rig);
  runLayer(&layer, alsoCompute(&layer, ggml_dup(rig.context, layer.doubled), layer.cpu));
}

// The device's split has the view, and only the CPU's split uses it.
static void viewForCpu(Rig rig) {
  const Layer layer = newLayer(rig);
  Tensor* view = alsoCompute(&layer, ggml_reshape_1d(rig.context, layer.doubled, 1), rig.backend);
  runLayer(&layer, alsoCompute(&layer, ggml_dup(rig.context, view), layer.cpu));
}

// As llama-imatrix does, this asks for a node and then reads its operand.
static bool watch(Tensor* node, bool asks, void* seen) {
  if (!asks) *(float*)seen += *(const float*)node->src[1]->data;
  return !asks || node->op == GGML_OP_ADD;
}

static void watchedResult(Rig rig) {
  const Layer layer = newLayer(rig);
  float seen = 0;
  ggml_backend_sched_set_eval_callback(layer.scheduler, watch, &seen);
  runLayer(&layer, rig.total);
  printf("%g\n", seen);
}

int main(int argc, char** argv) {
  const Scenario all[] = {SCENARIO(roomyMask),     SCENARIO(tightMask),
                          SCENARIO(roomyMatrix),   SCENARIO(tightMatrix),
                          SCENARIO(stalePadding),  SCENARIO(twoViews),
                          SCENARIO(privateResult), SCENARIO(privateView),
                          SCENARIO(flaggedResult), SCENARIO(finalResult),
                          SCENARIO(resultForCpu),  SCENARIO(viewForCpu),
                          SCENARIO(watchedResult), {NULL, NULL}};
  return runScenario(all, argc, argv);
}
