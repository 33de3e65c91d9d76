// hostfence lists the accesses of a repeated graph only once. In each of these, the graph has been
// submitted three times, and may then change in one way, before the host stores under it.
#include "rig.h"

static void repeat(const Rig* rig) {
  for (int i = 0; i < 3; ++i) submit(rig);
  ggml_backend_synchronize(rig->backend);
}

// The total is 1 if the device has read the element in time, and otherwise 2.
static void storeUnderSubmit(const Rig* rig, Tensor* input, int index) {
  store(input, index, 1);
  submit(rig);
  waitIfClean(rig);
  store(input, index, 2);
  print(rig, rig->total);
}

static Tensor* pinnedZero(const Rig* rig, const char* name) {
  return zeros(rig, ggml_backend_dev_host_buffer_type(rig->device), name, 1);
}

static void unchanged(Rig rig) {
  repeat(&rig);
  storeUnderSubmit(&rig, rig.input, 0);
}

// Twenty ops read the input, which is enough for the checker to keep them as one group.
static void manyReaders(Rig rig) {
  Tensor* other = zeros(&rig, ggml_backend_dev_buffer_type(rig.device), "other", 1);
  for (int i = 0; i < 19; ++i) {
    other = ggml_add_inplace(rig.context, other, rig.input);
    ggml_backend_view_init(other);
  }
  ggml_build_forward_expand(rig.graph, other);
  unchanged(rig);
}

static void renamed(Rig rig) {
  repeat(&rig);
  ggml_set_name(rig.input, "renamed");
  storeUnderSubmit(&rig, rig.input, 0);
}

static void moved(Rig rig) {
  repeat(&rig);
  rig.input->data = (float*)rig.input->data + 8;
  storeUnderSubmit(&rig, rig.input, 0);
}

static void otherSource(Rig rig) {
  repeat(&rig);
  Tensor* other = pinnedZero(&rig, "other");
  ggml_graph_node(rig.graph, -1)->src[1] = other;
  storeUnderSubmit(&rig, other, 0);
}

// Every descriptor stays as it was, if the new buffer gets the address of the one that it replaces.
static void newBuffer(Rig rig) {
  static _Alignas(64) float memory[16];
  rig.input->data = memory;
  rig.input->buffer = ggml_backend_cpu_buffer_from_ptr(memory, sizeof memory);
  repeat(&rig);
  ggml_backend_buffer_t old = rig.input->buffer;
  ggml_backend_buffer_free(old);
  for (int tries = 0; tries < 1000 && (tries == 0 || rig.input->buffer != old); ++tries)
    rig.input->buffer = ggml_backend_cpu_buffer_from_ptr(memory, sizeof memory);
  if (rig.input->buffer != old) exit(3);
  storeUnderSubmit(&rig, rig.input, 0);
}

int main(int argc, char** argv) {
  const Scenario scenarios[] = {SCENARIO(unchanged), SCENARIO(manyReaders), SCENARIO(renamed),
                                SCENARIO(moved),     SCENARIO(otherSource), SCENARIO(newBuffer),
                                {NULL, NULL}};
  return runScenario(scenarios, argc, argv);
}
