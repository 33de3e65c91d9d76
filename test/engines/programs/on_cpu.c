// Adds two numbers on a backend that it makes without ggml's registry.
#include <ggml-cpu.h>
#include <stdio.h>

int main(void) {
  struct ggml_context* context = ggml_init((struct ggml_init_params){.mem_size = 1 << 20});
  struct ggml_tensor* sum = ggml_add(context, ggml_new_f32(context, 1), ggml_new_f32(context, 2));
  struct ggml_cgraph* graph = ggml_new_graph(context);
  ggml_build_forward_expand(graph, sum);
  ggml_backend_graph_compute(ggml_backend_cpu_init(), graph);
  printf("%g\n", ggml_get_f32_1d(sum, 0));
  return 0;
}
