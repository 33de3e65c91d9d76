// Races on what graphs read and write, and the lives of processes.
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>
#ifndef _WIN32
#include <sys/wait.h>
#endif

#include "rig.h"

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

static void* awaitEvent(void* event) {
  ggml_backend_event_synchronize(event);
  return NULL;
}

// The sleep gives the other thread every chance to finish its wait, and orders nothing.
static void outputThread(Rig rig) {
  ggml_backend_event_t event = ggml_backend_event_new(rig.device);
  store(rig.input, 0, 1);
  submit(&rig);
  ggml_backend_event_record(event, rig.backend);
  pthread_t output;
  pthread_create(&output, NULL, awaitEvent, event);
  usleep(20000);
  if (clean) pthread_join(output, NULL);
  store(rig.input, 0, 10);
  if (!clean) pthread_join(output, NULL);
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
  fflush(stdout);
  crash(rig);
}

#ifndef _WIN32
// Submits, races if it is to, says so, and then serves until it is killed.
static void server(Rig rig) {
  submit(&rig);
  waitIfClean(&rig);
  store(rig.input, 0, 1);
  print(&rig, rig.total);
  fflush(stdout);
  pause();
}

// Forks as a death test does. The child has a copy of everything, and must not report it again.
static void forking(Rig rig) {
  accumulate(&rig, 0);
  fflush(stdout);
  if (fork() == 0) exit(0);
  wait(NULL);
}
#endif

static void manyBackends(Rig rig) {
  store(rig.input, 0, 1);
  for (int i = 0; i < 5000; ++i) {
    ggml_backend_free(rig.backend);
    rig.backend = withOneThread(rig.device);
    submit(&rig);
    if (clean || i != 4000) ggml_backend_synchronize(rig.backend);
  }
  print(&rig, rig.total);
}

int main(int argc, char** argv) {
  const Scenario all[] = {SCENARIO(rawStore),
                          SCENARIO(pageable),
                          SCENARIO(view),
                          SCENARIO(besideView),
                          SCENARIO(hostResult),
                          SCENARIO(downloadedInput),
                          SCENARIO(upload),
                          SCENARIO(earlyFree),
                          SCENARIO(staleEvent),
                          SCENARIO(twoStreams),
                          SCENARIO(threads),
                          SCENARIO(reusedGraph),
                          SCENARIO(movedInput),
                          SCENARIO(crash),
                          SCENARIO(ownHandler),
                          SCENARIO(manyBackends),
                          SCENARIO(outputThread),
#ifndef _WIN32
                          SCENARIO(server),
                          SCENARIO(forking),
#endif
                          {NULL, NULL}};
  return runScenario(all, argc, argv);
}
