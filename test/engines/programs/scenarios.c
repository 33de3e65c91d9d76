// scenarios NAME racy|clean: a small ggml program, or its twin that has one more wait.
#include <ggml-backend.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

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

static Tensor* zeros(const Rig* rig, ggml_backend_buffer_type_t type, const char* name, int count) {
  Tensor* tensor = ggml_set_name(ggml_new_tensor_1d(rig->context, GGML_TYPE_F32, count), name);
  ggml_backend_buffer_t buffer = ggml_backend_buft_alloc_buffer(type, 4096);
  ggml_backend_buffer_clear(buffer, 0);
  ggml_backend_tensor_alloc(buffer, tensor, ggml_backend_buffer_get_base(buffer));
  return tensor;
}

static struct ggml_cgraph* adding(const Rig* rig, Tensor* total, Tensor* term) {
  Tensor* sum = ggml_add_inplace(rig->context, total, term);
  ggml_backend_view_init(sum);
  struct ggml_cgraph* graph = ggml_new_graph(rig->context);
  ggml_build_forward_expand(graph, sum);
  return graph;
}

static Rig newRig(bool pinned) {
  Rig rig = {.device = ggml_backend_dev_by_type(GGML_BACKEND_DEVICE_TYPE_IGPU)};
  rig.backend = ggml_backend_dev_init(rig.device, NULL);
  rig.context = ggml_init((struct ggml_init_params){.mem_size = 1 << 20, .no_alloc = true});
  rig.input = zeros(
      &rig, pinned ? ggml_backend_dev_host_buffer_type(rig.device) : ggml_backend_cpu_buffer_type(),
      "input", 1);
  rig.total = zeros(&rig, ggml_backend_dev_buffer_type(rig.device), "total", 1);
  rig.graph = adding(&rig, rig.total, rig.input);
  return rig;
}

// Exported, so that tests can look for it in a stack.
__attribute__((noinline)) void store(const Tensor* tensor, int index, float value) {
  ((volatile float*)tensor->data)[index] = value;
}

static void submit(const Rig* rig) { ggml_backend_graph_compute_async(rig->backend, rig->graph); }

static void waitIfClean(const Rig* rig) {
  if (clean) ggml_backend_synchronize(rig->backend);
}

static void print(const Rig* rig, const Tensor* tensor) {
  float value = 0;
  ggml_backend_synchronize(rig->backend);
  ggml_backend_tensor_get(tensor, &value, 0, sizeof value);
  printf("%g\n", value);
}

static void accumulate(const Rig* rig, int index) {
  for (int value = 1; value <= 1000; value *= 10) {
    store(rig->input, index, (float)value);
    submit(rig);
    waitIfClean(rig);
  }
  print(rig, rig->total);
}

static void rawStore(Rig rig) { accumulate(&rig, 0); }

static void pageable(Rig rig) {
  ggml_backend_free(rig.backend);
  rawStore(newRig(false));
}

// The graph reads element 1 of the input, through a view.
static Rig throughView(Rig rig) {
  rig.input = zeros(&rig, ggml_backend_dev_host_buffer_type(rig.device), "input", 3);
  Tensor* view = ggml_view_1d(rig.context, rig.input, 1, sizeof(float));
  ggml_backend_view_init(view);
  rig.graph = adding(&rig, rig.total, view);
  return rig;
}

static void view(Rig rig) {
  rig = throughView(rig);
  accumulate(&rig, 1);
}

static void besideView(Rig rig) {
  rig = throughView(rig);
  accumulate(&rig, 2);
}

static void hostResult(Rig rig) {
  const float one = 1;
  ggml_backend_tensor_set(rig.total, &one, 0, sizeof one);
  rig.graph = adding(&rig, rig.input, rig.total);
  submit(&rig);
  waitIfClean(&rig);
  printf("%g\n", *(volatile float*)rig.input->data);
}

// The device writes the input itself, and then reads it: safe, by the order of the stream.
static void downloadedInput(Rig rig) {
  const float three = 3;
  ggml_backend_tensor_set_async(rig.backend, rig.total, &three, 0, sizeof three);
  ggml_backend_tensor_get_async(rig.backend, rig.total, rig.input->data, 0, sizeof three);
  submit(&rig);
  print(&rig, rig.total);
}

static void upload(Rig rig) {
  store(rig.input, 0, 1);
  ggml_backend_tensor_set_async(rig.backend, rig.total, rig.input->data, 0, sizeof(float));
  waitIfClean(&rig);
  store(rig.input, 0, 2);
  print(&rig, rig.total);
}

static void earlyFree(Rig rig) {
  store(rig.input, 0, 1);
  submit(&rig);
  waitIfClean(&rig);
  ggml_backend_buffer_free(rig.input->buffer);
  print(&rig, rig.total);
}

// An event covers only the work before it.
static void staleEvent(Rig rig) {
  ggml_backend_event_t event = ggml_backend_event_new(rig.device);
  store(rig.input, 0, 1);
  submit(&rig);
  ggml_backend_event_record(event, rig.backend);
  submit(&rig);
  if (clean) ggml_backend_event_record(event, rig.backend);
  ggml_backend_event_synchronize(event);
  store(rig.input, 0, 10);
  print(&rig, rig.total);
}

static void twoStreams(Rig rig) {
  Rig second = newRig(true);
  second.graph = adding(&second, second.total, rig.total);
  ggml_backend_event_t event = ggml_backend_event_new(rig.device);
  store(rig.input, 0, 1);
  submit(&rig);
  ggml_backend_event_record(event, rig.backend);
  if (clean) ggml_backend_event_wait(second.backend, event);
  submit(&second);
  print(&second, second.total);
}

static void* accumulateOften(void* unused) {
  const Rig rig = newRig(true);
  for (int i = 0; i < 200; ++i) {
    store(rig.input, 0, (float)i);
    submit(&rig);
    store(rig.input, 1, (float)i);
    waitIfClean(&rig);
  }
  print(&rig, rig.total);
  ggml_backend_free(rig.backend);
  return unused;
}

static void threads(Rig rig) {
  ggml_backend_free(rig.backend);
  pthread_t started[3];
  for (int i = 0; i < 3; ++i) pthread_create(&started[i], NULL, accumulateOften, NULL);
  for (int i = 0; i < 3; ++i) pthread_join(started[i], NULL);
}

// ggml's scheduler gives a graph the uid that lets a backend replay it.
static ggml_backend_sched_t schedule(const Rig* rig) {
  ggml_backend_t backends[] = {rig->backend, ggml_backend_init_by_name("CPU", NULL)};
  return ggml_backend_sched_new(backends, NULL, 2, 64, false, false);
}

static void reusedGraph(Rig rig) {
  ggml_backend_sched_t scheduler = schedule(&rig);
  for (int value = 1; value <= 1000; value *= 10) {
    store(rig.input, 0, (float)value);
    ggml_backend_sched_graph_compute_async(scheduler, rig.graph);
    waitIfClean(&rig);
  }
  print(&rig, rig.total);
}

// What a ring that forgets the uid would do: the replayed graph reads the old address.
static void movedInput(Rig rig) {
  ggml_backend_sched_t scheduler = schedule(&rig);
  store(rig.input, 0, 1);
  store(rig.input, 1, 10);
  ggml_backend_sched_graph_compute(scheduler, rig.graph);
  rig.input->data = (float*)rig.input->data + 1;
  ggml_backend_sched_graph_compute(scheduler, rig.graph);
  print(&rig, rig.total);
}

static void crash(Rig rig) {
  submit(&rig);
  store(&(Tensor){.data = NULL}, 0, 1);
}

static void exitOnFault(int signal) { _exit(signal); }

// The program installs its handler after hostfence has, and the race must still be seen.
static void ownHandler(Rig rig) {
  ggml_backend_graph_compute(rig.backend, rig.graph);
  signal(SIGSEGV, exitOnFault);
  accumulate(&rig, 0);
  crash(rig);
}

#define SCENARIO(name) {#name, name}

int main(int argc, char** argv) {
  const struct {
    const char* name;
    void (*run)(Rig);
  } scenarios[] = {SCENARIO(rawStore),   SCENARIO(pageable),   SCENARIO(view),
                   SCENARIO(besideView), SCENARIO(hostResult), SCENARIO(downloadedInput),
                   SCENARIO(upload),     SCENARIO(earlyFree),  SCENARIO(staleEvent),
                   SCENARIO(twoStreams), SCENARIO(threads),    SCENARIO(reusedGraph),
                   SCENARIO(movedInput), SCENARIO(crash),      SCENARIO(ownHandler)};
  for (size_t i = 0; argc == 3 && i < sizeof scenarios / sizeof scenarios[0]; ++i) {
    if (strcmp(argv[1], scenarios[i].name) != 0) continue;
    clean = strcmp(argv[2], "clean") == 0;
    scenarios[i].run(newRig(true));
    return 0;
  }
  return 2;
}
