// on_vulkan racy|clean: uploads from pinned memory and rewrites it, on a backend that it makes
// without ggml's registry.
#include <ggml-alloc.h>
#include <ggml-vulkan.h>
#include <stdio.h>
#include <string.h>

int main(int argc, char** argv) {
  ggml_backend_t backend = ggml_backend_vk_init(0);
  struct ggml_context* context =
      ggml_init((struct ggml_init_params){.mem_size = 1 << 20, .no_alloc = true});
  struct ggml_tensor* target =
      ggml_set_name(ggml_new_tensor_1d(context, GGML_TYPE_F32, 1), "target");
  ggml_backend_alloc_ctx_tensors(context, backend);
  float* staging = ggml_backend_buffer_get_base(
      ggml_backend_buft_alloc_buffer(ggml_backend_vk_host_buffer_type(), 4096));

  *staging = 1;
  ggml_backend_tensor_set_async(backend, target, staging, 0, sizeof *staging);
  if (argc == 2 && strcmp(argv[1], "clean") == 0) ggml_backend_synchronize(backend);
  *staging = 2;
  ggml_backend_synchronize(backend);

  float value = 0;
  ggml_backend_tensor_get(target, &value, 0, sizeof value);
  printf("%g\n", value);
  return 0;
}
