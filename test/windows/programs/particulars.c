// What is particular to a ggml program on Windows.
#include <ggml-alloc.h>
#include <windows.h>

#include "../../engines/programs/rig.h"

static void downloadInto(const Rig* rig, const Tensor* target) {
  ggml_backend_tensor_get_async(rig->backend, rig->total, target->data, 0, sizeof(float));
  waitIfClean(rig);
}

static void freeOfCpuBuffer(Rig rig) {
  Tensor* target = zeros(&rig, ggml_backend_cpu_buffer_type(), "target", 1);
  downloadInto(&rig, target);
  ggml_backend_buffer_free(target->buffer);
  print(&rig, rig.total);
}

// ggml's allocator frees the buffer from inside ggml-base.dll, where no import table is in the way.
static void freeInsideGgml(Rig rig) {
  Tensor* term = ggml_set_name(ggml_new_tensor_1d(rig.context, GGML_TYPE_F32, 1), "term");
  struct ggml_cgraph* own = ggml_new_graph(rig.context);
  ggml_build_forward_expand(own, term);
  ggml_gallocr_t allocator = ggml_gallocr_new(ggml_backend_cpu_buffer_type());
  ggml_gallocr_alloc_graph(allocator, own);
  store(term, 0, 7);
  rig.graph = adding(&rig, rig.total, term);
  submit(&rig);
  waitIfClean(&rig);
  ggml_gallocr_free(allocator);
  print(&rig, rig.total);
}

// Each of these clears a buffer under a graph, and has no symbol. One logs the name of a function
// in which llama.cpp warms up.
#define CLEARING(function, name)                            \
  __attribute__((noinline)) static void function(Rig rig) { \
    fprintf(stderr, "%s: warming up\n", name);              \
    submit(&rig);                                           \
    waitIfClean(&rig);                                      \
    ggml_backend_buffer_clear(rig.total->buffer, 0);        \
    print(&rig, rig.total);                                 \
  }
CLEARING(warmUp, "common_init_from_params")
CLEARING(otherClear, "common_init_from_params_too")

static void besideThenCrash(Rig rig) {
  SetErrorMode(SEM_NOGPFAULTERRORBOX);
  submit(&rig);
  waitIfClean(&rig);
  SetLastError(1234);
  store(rig.input, 1, 1);  // It is beside the pending bytes, so it faults and is no race.
  printf("%lu\n", GetLastError());
  (void)fflush(stdout);
  store(&(Tensor){.data = NULL}, 0, 1);
}

static void linger(Rig rig) {
  ggml_backend_graph_compute(rig.backend, rig.graph);
  FILE* note = fopen("lingering", "w");
  if (!note) exit(2);
  fprintf(note, "%lu", GetCurrentProcessId());
  fclose(note);
  Sleep(INFINITE);
}

int main(int argc, char** argv) {
  const Scenario all[] = {
      SCENARIO(freeOfCpuBuffer), SCENARIO(freeInsideGgml), SCENARIO(warmUp), SCENARIO(otherClear),
      SCENARIO(besideThenCrash), SCENARIO(linger),         {NULL, NULL}};
  return runScenario(all, argc, argv);
}
