// Runs one op on ggml's CPU backend: `kernels OP WIDTH HEADS TOKENS`. Standard input is that many
// floats, and standard output the bytes of the result.
#include <ggml-cpu.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static struct ggml_tensor* build(struct ggml_context* c, const char* op, struct ggml_tensor* x) {
  struct ggml_tensor* positions = ggml_new_tensor_1d(c, GGML_TYPE_I32, x->ne[2]);
  for (int token = 0; token < x->ne[2]; ++token) ggml_set_i32_1d(positions, token, 7 * token);
  const int turning = (int)x->ne[0] / 2;

  if (strcmp(op, "gelu") == 0) return ggml_gelu(c, x);
  if (strcmp(op, "layerNorm") == 0) return ggml_norm(c, x, 1e-5F);
  if (strcmp(op, "rope") == 0) return ggml_rope(c, x, positions, turning, 0);
  if (strcmp(op, "ropeNeox") == 0) return ggml_rope(c, x, positions, turning, GGML_ROPE_TYPE_NEOX);
  if (strcmp(op, "argmax") == 0)
    return ggml_argmax(c, ggml_reshape_2d(c, x, x->ne[0], ggml_nrows(x)));
  if (strcmp(op, "toBf16") == 0) return ggml_cast(c, x, GGML_TYPE_BF16);
  if (strcmp(op, "mulMatBf16") == 0) return ggml_mul_mat(c, ggml_cast(c, x, GGML_TYPE_BF16), x);
  if (strncmp(op, "concat", 6) == 0) return ggml_concat(c, x, ggml_scale(c, x, 2), op[6] - '0');
  exit(2);
}

int main(int count, char** arguments) {
  if (count != 5) return 2;
  struct ggml_context* context = ggml_init((struct ggml_init_params){.mem_size = 1 << 26});
  struct ggml_tensor* x =
      ggml_new_tensor_3d(context, GGML_TYPE_F32, strtol(arguments[2], NULL, 10),
                         strtol(arguments[3], NULL, 10), strtol(arguments[4], NULL, 10));
  if (fread(x->data, ggml_nbytes(x), 1, stdin) != 1) return 2;
  struct ggml_tensor* result = build(context, arguments[1], x);
  struct ggml_cgraph* graph = ggml_new_graph(context);
  ggml_build_forward_expand(graph, result);
  if (ggml_graph_compute_with_ctx(context, graph, 1) != GGML_STATUS_SUCCESS) return 1;
  return fwrite(result->data, ggml_nbytes(result), 1, stdout) == 1 ? 0 : 1;
}
