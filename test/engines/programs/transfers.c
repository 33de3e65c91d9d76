// Races on ggml's calls that move, clear and free memory.
#include <ggml-cpu.h>

#include "rig.h"

static const float kOne = 1;

static Tensor* onDevice(const Rig* rig, const char* name, float value) {
  Tensor* tensor = zeros(rig, ggml_backend_dev_buffer_type(rig->device), name, 1);
  ggml_backend_tensor_set(tensor, &value, 0, sizeof value);
  return tensor;
}

// Leaves `total += term` pending, unless this is the clean twin. `term` is 1, in device memory.
static Tensor* addPending(Rig* rig) {
  Tensor* term = onDevice(rig, "term", 1);
  rig->graph = adding(rig, rig->total, term);
  submit(rig);
  waitIfClean(rig);
  return term;
}

static void blockingSet(Rig rig) {
  const float five = 5;
  ggml_backend_tensor_set(addPending(&rig), &five, 0, sizeof five);
  print(&rig, rig.total);
}

static void blockingGet(Rig rig) {
  float value = 0;
  addPending(&rig);
  ggml_backend_tensor_get(rig.total, &value, 0, sizeof value);
  printf("%g\n", value);
}

static void blockingCopy(Rig rig) {
  Tensor* copy = onDevice(&rig, "copy", 9);
  addPending(&rig);
  ggml_backend_tensor_copy(rig.total, copy);
  print(&rig, copy);
}

static void memsetTensor(Rig rig) {
  ggml_backend_tensor_memset(addPending(&rig), 0, 0, sizeof(float));
  print(&rig, rig.total);
}

static void clearDevice(Rig rig) {
  ggml_backend_buffer_clear(addPending(&rig)->buffer, 0);
  print(&rig, rig.total);
}

static void clearHost(Rig rig) {
  store(rig.input, 0, 1);
  submit(&rig);
  waitIfClean(&rig);
  ggml_backend_buffer_clear(rig.input->buffer, 0);
  print(&rig, rig.total);
}

// A blocking get lands in the pinned source of a pending upload.
static void getIntoSource(Rig rig) {
  Tensor* other = onDevice(&rig, "other", 7);
  store(rig.input, 0, 1);
  ggml_backend_tensor_set_async(rig.backend, rig.total, rig.input->data, 0, sizeof(float));
  waitIfClean(&rig);
  ggml_backend_tensor_get(other, rig.input->data, 0, sizeof(float));
  print(&rig, rig.total);
}

// A blocking set reads the program's own variable, which a download has yet to fill.
static void setFromDownload(Rig rig) {
  static float variable = 0;
  ggml_backend_tensor_get_async(rig.backend, onDevice(&rig, "one", 1), &variable, 0,
                                sizeof variable);
  waitIfClean(&rig);
  ggml_backend_tensor_set(rig.total, &variable, 0, sizeof variable);
  print(&rig, rig.total);
}

static void readDownload(Rig rig) {
  ggml_backend_tensor_get_async(rig.backend, onDevice(&rig, "one", 1), rig.input->data, 0,
                                sizeof(float));
  waitIfClean(&rig);
  printf("%g\n", *(volatile float*)rig.input->data);
}

static void getUnderUpload(Rig rig) {
  float value = 0;
  ggml_backend_tensor_set_async(rig.backend, rig.total, &kOne, 0, sizeof kOne);
  waitIfClean(&rig);
  ggml_backend_tensor_get(rig.total, &value, 0, sizeof value);
  printf("%g\n", value);
}

static void upload(const Rig* rig, Tensor* term, int index) {
  const float* staging = (const float*)rig->input->data + index;
  ggml_backend_tensor_set_async(rig->backend, term, staging, 0, sizeof(float));
}

// Each step uploads three values from one pinned buffer.
static void manyUploads(Rig rig) {
  Tensor* term = onDevice(&rig, "term", 0);
  struct ggml_cgraph* addTerm = adding(&rig, rig.total, term);
  for (int value = 1; value <= 1000; value *= 10) {
    for (int i = 0; i < 3; ++i) store(rig.input, 64 * i, (float)value);
    for (int i = 0; i < 3; ++i) {
      upload(&rig, term, 64 * i);
      ggml_backend_graph_compute_async(rig.backend, addTerm);
    }
    waitIfClean(&rig);
  }
  print(&rig, rig.total);
}

// Each step uploads the input, and also reads it in place.
static void uploadsAndInputs(Rig rig) {
  Tensor* term = onDevice(&rig, "term", 0);
  struct ggml_cgraph* addTerm = adding(&rig, rig.total, term);
  for (int value = 1; value <= 1000; value *= 10) {
    store(rig.input, 0, (float)value);
    upload(&rig, term, 0);
    ggml_backend_graph_compute_async(rig.backend, addTerm);
    submit(&rig);
    waitIfClean(&rig);
  }
  print(&rig, rig.total);
}

// The stream fills pinned memory and then uploads it, which is safe by its own order.
static void uploadOfDownload(Rig rig) {
  ggml_backend_tensor_get_async(rig.backend, onDevice(&rig, "one", 1), rig.input->data, 0,
                                sizeof(float));
  ggml_backend_tensor_set_async(rig.backend, rig.total, rig.input->data, 0, sizeof(float));
  print(&rig, rig.total);
}

static void uploadToHost(Rig rig) {
  ggml_backend_tensor_set_async(rig.backend, rig.input, &kOne, 0, sizeof kOne);
  waitIfClean(&rig);
  printf("%g\n", *(volatile float*)rig.input->data);
}

static void downloadFromHost(Rig rig) {
  static float variable = 0;
  store(rig.input, 0, 1);
  ggml_backend_tensor_get_async(rig.backend, rig.input, &variable, 0, sizeof variable);
  waitIfClean(&rig);
  store(rig.input, 0, 2);
  ggml_backend_synchronize(rig.backend);
  printf("%g\n", variable);
}

// The source of a copy to another device is rewritten under it.
static void copySource(Rig rig) {
  const Rig second = rigOn("Virtual1", true);
  const float five = 5;
  Tensor* source = onDevice(&rig, "source", 1);
  ggml_backend_tensor_copy_async(rig.backend, second.backend, source, second.total);
  waitIfClean(&second);
  ggml_backend_tensor_set(source, &five, 0, sizeof five);
  print(&second, second.total);
}

// What llama.cpp's tensor parallelism does. On the source's stream, a copy does not wait for the
// target's earlier work, which has yet to read the old value.
static void copyTarget(Rig rig) {
  Rig second = rigOn("Virtual1", true);
  Tensor* scratch = addPending(&second);
  ggml_backend_tensor_copy_async(rig.backend, second.backend, onDevice(&rig, "source", 5), scratch);
  ggml_backend_synchronize(rig.backend);
  print(&second, second.total);
}

// A CPU split's result is uploaded, and its memory is then used again.
static void copyFromHost(Rig rig) {
  ggml_backend_graph_compute(rig.backend,
                             rig.graph);  // So that a blocking copy is not all the work.
  store(rig.input, 0, 1);
  ggml_backend_tensor_copy_async(ggml_backend_init_by_name("CPU", NULL), rig.backend, rig.input,
                                 rig.total);
  waitIfClean(&rig);
  store(rig.input, 0, 5);
  print(&rig, rig.total);
}

// What llama_free does after a decode whose logits nobody has fetched.
static void freeDownloadTarget(Rig rig) {
  ggml_backend_tensor_get_async(rig.backend, onDevice(&rig, "logits", 1), rig.input->data, 0,
                                sizeof(float));
  waitIfClean(&rig);
  ggml_backend_buffer_free(rig.input->buffer);
  print(&rig, rig.total);
}

static void freeBackend(Rig rig) {
  addPending(&rig);
  ggml_backend_free(rig.backend);
  rig.backend = ggml_backend_dev_init(rig.device, NULL);
  print(&rig, rig.total);
}

static void uploadAtOnce(ggml_backend_t backend, Tensor* tensor, const void* from, size_t offset,
                         size_t size) {
  (void)backend;
  ggml_backend_tensor_set(tensor, from, offset, size);
}

static void nothingToWaitFor(ggml_backend_t backend) { (void)backend; }

// Not every build links its CPU backend.
#pragma weak ggml_backend_cpu_init

// An asynchronous backend that the registry never saw, and that uploads with ggml's blocking call.
// It is a CPU backend with two slots replaced, where ggml 0.10 and later have them.
static void ownBackend(Rig rig) {
  void** words = (void**)ggml_backend_cpu_init();
  words[3] = (void*)uploadAtOnce;
  words[8] = (void*)nothingToWaitFor;
  rig.backend = (ggml_backend_t)words;
  getUnderUpload(rig);
}

int main(int argc, char** argv) {
  const Scenario all[] = {SCENARIO(blockingSet),        SCENARIO(blockingGet),
                          SCENARIO(blockingCopy),       SCENARIO(memsetTensor),
                          SCENARIO(clearDevice),        SCENARIO(clearHost),
                          SCENARIO(getIntoSource),      SCENARIO(setFromDownload),
                          SCENARIO(readDownload),       SCENARIO(getUnderUpload),
                          SCENARIO(manyUploads),        SCENARIO(uploadsAndInputs),
                          SCENARIO(uploadOfDownload),   SCENARIO(uploadToHost),
                          SCENARIO(downloadFromHost),   SCENARIO(copySource),
                          SCENARIO(copyTarget),         SCENARIO(copyFromHost),
                          SCENARIO(freeDownloadTarget), SCENARIO(freeBackend),
                          SCENARIO(ownBackend),         {NULL, NULL}};
  return runScenario(all, argc, argv);
}
