// What the small ggml programs share. Each is run as PROGRAM NAME racy|clean, where the clean twin
// has one more wait.
#pragma once

#include <ggml-backend.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct ggml_tensor Tensor;

// One backend, and a graph that adds an input to a total in device memory.
typedef struct {
  ggml_backend_dev_t device;
  ggml_backend_t backend;
  struct ggml_context* context;
  Tensor* input;
  Tensor* total;
  struct ggml_cgraph* graph;
} Rig;

static bool clean;

static inline Tensor* zeros(const Rig* rig, ggml_backend_buffer_type_t type, const char* name,
                            int count) {
  Tensor* tensor = ggml_set_name(ggml_new_tensor_1d(rig->context, GGML_TYPE_F32, count), name);
  ggml_backend_buffer_t buffer = ggml_backend_buft_alloc_buffer(type, 4096);
  ggml_backend_buffer_clear(buffer, 0);
  ggml_backend_tensor_alloc(buffer, tensor, ggml_backend_buffer_get_base(buffer));
  return tensor;
}

static inline struct ggml_cgraph* adding(const Rig* rig, Tensor* total, Tensor* term) {
  Tensor* sum = ggml_add_inplace(rig->context, total, term);
  ggml_backend_view_init(sum);
  struct ggml_cgraph* graph = ggml_new_graph(rig->context);
  ggml_build_forward_expand(graph, sum);
  return graph;
}

// A build without OpenMP would start four threads for each graph, and they spin on a small machine.
static inline ggml_backend_t withOneThread(ggml_backend_dev_t device) {
  ggml_backend_t backend = ggml_backend_dev_init(device, NULL);
  ggml_backend_set_n_threads_t setThreads =
      (ggml_backend_set_n_threads_t)ggml_backend_reg_get_proc_address(
          ggml_backend_dev_backend_reg(device), "ggml_backend_set_n_threads");
  if (setThreads) setThreads(backend, 1);
  return backend;
}

static inline Rig rigOn(const char* device, bool pinned) {
  Rig rig = {.device = ggml_backend_dev_by_name(device)};
  rig.backend = withOneThread(rig.device);
  rig.context = ggml_init((struct ggml_init_params){.mem_size = 1 << 20, .no_alloc = true});
  rig.input = zeros(
      &rig, pinned ? ggml_backend_dev_host_buffer_type(rig.device) : ggml_backend_cpu_buffer_type(),
      "input", 1);
  rig.total = zeros(&rig, ggml_backend_dev_buffer_type(rig.device), "total", 1);
  rig.graph = adding(&rig, rig.total, rig.input);
  return rig;
}

static inline Rig newRig(bool pinned) { return rigOn("Virtual0", pinned); }

// Exported, so that tests can look for it in a stack.
__attribute__((noinline, weak)) void store(const Tensor* tensor, int index, float value) {
  ((volatile float*)tensor->data)[index] = value;
}

static inline void submit(const Rig* rig) {
  ggml_backend_graph_compute_async(rig->backend, rig->graph);
}

static inline void waitIfClean(const Rig* rig) {
  if (clean) ggml_backend_synchronize(rig->backend);
}

static inline void print(const Rig* rig, const Tensor* tensor) {
  float value = 0;
  ggml_backend_synchronize(rig->backend);
  ggml_backend_tensor_get(tensor, &value, 0, sizeof value);
  printf("%g\n", value);
}

typedef struct {
  const char* name;
  void (*run)(Rig);
} Scenario;

#define SCENARIO(name) {#name, name}

// The list ends with a null name.
static inline int runScenario(const Scenario* scenario, int argc, char** argv) {
  for (; argc == 3 && scenario->name; ++scenario) {
    if (strcmp(argv[1], scenario->name) != 0) continue;
    // Some builds keep even their CPU backend in a library that must be loaded.
    if (getenv("RIG_BACKENDS")) ggml_backend_load_all_from_path(getenv("RIG_BACKENDS"));
    clean = strcmp(argv[2], "clean") == 0;
    scenario->run(newRig(true));
    return 0;
  }
  return 2;
}
