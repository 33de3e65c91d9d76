// A graph that also reads a tensor which claims to be in a buffer that it is not in.
#include "rig.h"

static void strayOperand(Rig rig) {
  static float outside = 2;
  Tensor* stray = zeros(&rig, ggml_backend_dev_buffer_type(rig.device), "stray", 1);
  stray->data = &outside;
  rig.graph = adding(&rig, ggml_graph_node(rig.graph, 0), stray);
  submit(&rig);
  waitIfClean(&rig);
  store(rig.input, 0, 5);
  print(&rig, rig.total);
}

int main(int argc, char** argv) {
  const Scenario all[] = {SCENARIO(strayOperand), {NULL, NULL}};
  return runScenario(all, argc, argv);
}
