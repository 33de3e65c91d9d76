/* hostfence: finds races between the host and a GPU's streams, and fences the buffers they share.
 *
 * Tell it, beside your own driver calls, what each piece of work touches and what waits for what.
 * Under SANITIZE=1 this program stops at its last write, with both source lines, and exits 66:
 *
 *     #include <hostfence.h>
 *
 *     int main(void) {
 *       static int staging[4], queue;
 *       hostfence_context* fence = hostfence_default();
 *       hostfence_declare_buffer(fence, staging, sizeof staging, HOSTFENCE_MEMORY_HOST, "staging");
 *       hostfence_declare_stream(fence, &queue, "uploads");
 *
 *       hostfence_read(fence, &queue, staging, sizeof staging, "tokens");  // an async upload
 *       // The fix: wait for the upload, and say so with hostfence_sync(fence, &queue).
 *       hostfence_write(fence, HOSTFENCE_HOST, staging, sizeof staging, "tokens");
 *       return 0;
 *     }
 *
 * Every function may be called from any thread, and none throws. Strings and arrays are copied
 * during the call. Later versions only add functions and enumerators.
 */
#ifndef HOSTFENCE_H
#define HOSTFENCE_H

#include <stddef.h>
#include <stdint.h>

#define HOSTFENCE_API_VERSION 1
#if !defined(_WIN32)
#define HOSTFENCE_API __attribute__((visibility("default")))
#elif defined(HOSTFENCE_EXPORTS)
#define HOSTFENCE_API __declspec(dllexport)
#else
#define HOSTFENCE_API __declspec(dllimport)
#endif

#ifdef __cplusplus
extern "C" {
#endif

typedef enum hostfence_status {
  HOSTFENCE_OK = 0,
  HOSTFENCE_FOUND = 1,     /* The call took effect, and the context's callback got a finding. */
  HOSTFENCE_NOT_READY = 2, /* A poll did not succeed. */
  HOSTFENCE_MISUSE = -1,   /* A bad argument, option or handle. */
  HOSTFENCE_NO_MEMORY = -2,
  HOSTFENCE_FAILED = -3 /* A callback or a kernel failed. */
} hostfence_status;

/* The HOSTFENCE_API_VERSION of the library. */
HOSTFENCE_API int hostfence_version(void);
/* The cause of this thread's latest negative status. Valid until its next one. */
HOSTFENCE_API const char* hostfence_last_error(void);

/* ---- Contexts ---------------------------------------------------------------------------------
 * A context is one checker. With checking off it is NULL, which every function accepts: those that
 * only check then return after one branch.
 */

typedef struct hostfence_context hostfence_context;

typedef struct hostfence_side {
  const char* on;     /* "host", or a stream's name. */
  const char* access; /* "read", "write" or "free". */
  const char* label;
} hostfence_side;

/* Valid until the callback returns. */
typedef struct hostfence_finding {
  const char* kind; /* Such as "write-after-read". */
  const char* buffer;
  size_t offset, size; /* The bytes that both sides touch. */
  uint64_t count;      /* 1 the first time, and more for each repeat. */
  hostfence_side earlier, later;
  const char* text; /* The whole report, with stacks. */
  const char* json;
} hostfence_finding;

typedef void (*hostfence_on_finding)(void* user, const hostfence_finding* finding);

/* The process's context, as SANITIZE and HOSTFENCE_OPTIONS say. Its first finding ends the process
 * with code 66, and bad options end it with 2. `hostfence run` and hostfence::ggml share it. */
HOSTFENCE_API hostfence_context* hostfence_default(void);

/* An independent context. `options` is NULL, or text like HOSTFENCE_OPTIONS that goes on top of the
 * environment's: "sanitize=1" checks whatever SANITIZE says. With `callback`, findings go there,
 * and neither print nor affect the exit code. It runs at the end of a call on the context, never in
 * a signal handler or under a lock, and on several threads at once if you call from several. */
HOSTFENCE_API hostfence_status hostfence_create(const char* options, hostfence_on_finding callback,
                                                void* user, hostfence_context** context);
/* Takes a last look at the guards, so guarded memory must still be there. Without it, a callback
 * never hears of a raw access after the last call. Destroy the context's rings first. */
HOSTFENCE_API hostfence_status hostfence_destroy(hostfence_context* context);

/* Reports what the guards have seen. Every access, wait and free does that too. */
HOSTFENCE_API hostfence_status hostfence_check(hostfence_context* context);
/* Passes the JSON report so far to `receive`. */
HOSTFENCE_API hostfence_status hostfence_report(hostfence_context* context,
                                                void (*receive)(void* user, const char* json),
                                                void* user);

/* ---- Buffers ---------------------------------------------------------------------------------*/

typedef enum hostfence_memory {
  HOSTFENCE_MEMORY_HOST = 0,   /* Starts with the compare guard, so hostfence reads it. */
  HOSTFENCE_MEMORY_DEVICE = 1, /* A range of addresses that hostfence never reads. */
  HOSTFENCE_MEMORY_HANDLE = 2  /* No address, as a VkBuffer: name its bytes by handle and offset. */
} hostfence_memory;

/* What notices loads and stores that no call declares. */
typedef enum hostfence_guard {
  HOSTFENCE_GUARD_NONE = 0,    /* For weights, which are large and never rewritten. */
  HOSTFENCE_GUARD_COMPARE = 1, /* Changed bytes, at a later call. It sees no loads. */
  HOSTFENCE_GUARD_TRAP = 2 /* Any load or store, with its stack. Handles SIGSEGV from then on. */
} hostfence_guard;

/* Call after you allocate. Buffers must not overlap. */
HOSTFENCE_API hostfence_status hostfence_declare_buffer(hostfence_context* context,
                                                        const void* base, size_t size,
                                                        hostfence_memory memory, const char* name);
/* Call before you free. */
HOSTFENCE_API hostfence_status hostfence_declare_free(hostfence_context* context, const void* base);
/* Sets the guard of a host buffer. A trap needs memory from hostfence_host_alloc: changing the
 * protection of pages that a driver has mapped can stop the GPU. */
HOSTFENCE_API hostfence_status hostfence_guard_buffer(hostfence_context* context, const void* base,
                                                      hostfence_guard guard);

/* Allocates zeroed pages and declares them. These two do their work with checking off as well. */
HOSTFENCE_API hostfence_status hostfence_host_alloc(hostfence_context* context, size_t size,
                                                    const char* name, void** memory);
/* The context is the one that it was allocated with, or NULL once that is destroyed. */
HOSTFENCE_API hostfence_status hostfence_host_free(hostfence_context* context, void* memory);
/* The same byte at an address that no trap ever protects: the only one to give to a driver, as in
 * hipHostRegister. Any other address is returned as it is. */
HOSTFENCE_API void* hostfence_device_address(const void* address);

/* ---- Order -----------------------------------------------------------------------------------
 * Streams and events are named by your own handles, such as a hipStream_t. None of these calls
 * waits. Declare work before you submit it, and a wait of the host after it has finished.
 */

/* Stands for the host where a parameter is named `on`. */
#ifdef __cplusplus
#define HOSTFENCE_HOST (reinterpret_cast<const void*>(UINTPTR_MAX))
#else
#define HOSTFENCE_HOST ((const void*)UINTPTR_MAX)
#endif

/* NULL is a stream like any other. */
HOSTFENCE_API hostfence_status hostfence_declare_stream(hostfence_context* context,
                                                        const void* stream, const char* name);
/* This is no wait: the stream's work stays pending. */
HOSTFENCE_API hostfence_status hostfence_close_stream(hostfence_context* context,
                                                      const void* stream);

/* One range that is read or written. On a stream, the access lasts until a wait orders it: for an
 * upload, that is when its source may be reused. `address` lies in a declared buffer. */
HOSTFENCE_API hostfence_status hostfence_read(hostfence_context* context, const void* on,
                                              const void* address, size_t size, const char* label);
HOSTFENCE_API hostfence_status hostfence_write(hostfence_context* context, const void* on,
                                               const void* address, size_t size, const char* label);

enum {
  HOSTFENCE_READ = 0,
  HOSTFENCE_WRITE = 1,
  HOSTFENCE_APPROXIMATE = 2 /* Only some of the bytes, as in a gather. */
};

typedef struct hostfence_range {
  const void* address; /* Or a handle. */
  size_t offset;       /* From `address`. */
  size_t size;         /* Of one piece. */
  unsigned flags;
  const char* label;
  unsigned
      rank; /* In how many dimensions the piece repeats: `count` times, `stride` bytes apart. */
  size_t stride[4];
  size_t count[4];
} hostfence_range;

/* One piece of work, named `op`, with all that it touches. It lasts as those above do. */
HOSTFENCE_API hostfence_status hostfence_access(hostfence_context* context, const void* on,
                                                const hostfence_range* ranges, size_t count,
                                                const char* op);

/* `event` now stands for all work declared on `stream` so far. */
HOSTFENCE_API hostfence_status hostfence_record(hostfence_context* context, const void* event,
                                                const void* stream);
/* What `on` does from now follows the event's latest record, if it has one. A poll that succeeds is
 * a wait of the host. */
HOSTFENCE_API hostfence_status hostfence_wait(hostfence_context* context, const void* on,
                                              const void* event);
/* Call when you destroy an event, so that another at its address does not inherit its record. */
HOSTFENCE_API hostfence_status hostfence_forget_event(hostfence_context* context,
                                                      const void* event);
/* The host has waited for all work declared on one stream, or on every one. If another thread can
 * submit during that wait, record an event before it and declare a wait for that instead. */
HOSTFENCE_API hostfence_status hostfence_sync(hostfence_context* context, const void* stream);
HOSTFENCE_API hostfence_status hostfence_sync_all(hostfence_context* context);

/* ---- The ring --------------------------------------------------------------------------------
 * Staging memory in slots, each fenced by its own events. It works with checking off, and with it
 * on declares its slots, events and waits.
 */

typedef struct hostfence_ring hostfence_ring;

/* Those that return an int return 0 for success. None may call its own ring. */
typedef struct hostfence_ring_callbacks {
  void* (*allocate)(void* user, size_t size); /* On NULL, the ring does with fewer slots. */
  void (*deallocate)(void* user, void* memory);
  void* (*create_event)(void* user); /* NULL is a failure. */
  void (*destroy_event)(void* user, void* event);
  int (*record)(void* user, void* event, void* stream);
  int (*wait)(void* user, void* event); /* Blocks the host until the event is reached. */
} hostfence_ring_callbacks;

/* `options` may set ring_depth, and ring_cap: the most bytes that the ring adds to what you would
 * need without it, which is the largest size asked for of each slot that you hold at once. */
HOSTFENCE_API hostfence_status hostfence_ring_create(hostfence_context* context,
                                                     const hostfence_ring_callbacks* callbacks,
                                                     void* user, const char* options,
                                                     hostfence_ring** ring);
/* Memory that no pending work uses, yours until you release it. It waits if it must, also while
 * another thread holds a slot. The bytes are those of some earlier use. One thread may hold up to
 * 64 slots, such as a step's tokens, positions and mask. Acquire them in the same order at each
 * step, and each rotates through ring_depth slots of its own. */
HOSTFENCE_API hostfence_status hostfence_ring_acquire(hostfence_ring* ring, size_t size,
                                                      void** memory);
/* Releases every slot that is held. Call once the work that uses them is submitted to `stream`.
 * From then on the memory is that work's, and the host must not touch it until an acquire returns
 * it again. If a fence cannot be recorded, this fails, and the slot is released all the same: its
 * memory is never freed or reused, and the ring allocates another, whatever ring_cap says. */
HOSTFENCE_API hostfence_status hostfence_ring_release(hostfence_ring* ring, void* stream);
/* The same for just the slot that an acquire returned as `memory`. */
HOSTFENCE_API hostfence_status hostfence_ring_release_slot(hostfence_ring* ring, void* memory,
                                                           void* stream);
/* Before the release, for each further stream that has been given work on the slots that are held.
 */
HOSTFENCE_API hostfence_status hostfence_ring_fence(hostfence_ring* ring, void* stream);
/* Waits for every slot. Call it where you have waited anyway: the next acquire then gives the same
 * address as the last, so that a captured graph stays valid. */
HOSTFENCE_API hostfence_status hostfence_ring_sync(hostfence_ring* ring);
/* Waits for every slot and frees it. If the fence of one has failed, that one is left, and the call
 * fails once the rest is done. */
HOSTFENCE_API hostfence_status hostfence_ring_destroy(hostfence_ring* ring);

/* ---- The virtual device ----------------------------------------------------------------------
 * Stands in for a driver, and by default runs each piece of work as late as the waits allow, so
 * that a race gives wrong data on every run. It computes on any host memory. Like a driver, it
 * checks nothing: your declarations do, just as they would on a GPU.
 */

typedef struct hostfence_virtual_device hostfence_virtual_device;
typedef struct hostfence_virtual_stream hostfence_virtual_stream;
typedef struct hostfence_virtual_event hostfence_virtual_event;

/* `options` may set timing, and thread_patience_ms: a wait is held for up to that long while other
 * threads are busy, so that it cannot hide their races. Streams and events stay usable after their
 * device is destroyed. */
HOSTFENCE_API hostfence_status hostfence_virtual_create(const char* options,
                                                        hostfence_virtual_device** device);
HOSTFENCE_API hostfence_status hostfence_virtual_destroy(hostfence_virtual_device* device);
HOSTFENCE_API hostfence_status hostfence_virtual_stream_create(hostfence_virtual_device* device,
                                                               hostfence_virtual_stream** stream);
/* Does not wait. Work that nothing ever waits for may never run. */
HOSTFENCE_API hostfence_status hostfence_virtual_stream_destroy(hostfence_virtual_stream* stream);
HOSTFENCE_API hostfence_status hostfence_virtual_event_create(hostfence_virtual_device* device,
                                                              hostfence_virtual_event** event);
HOSTFENCE_API hostfence_status hostfence_virtual_event_destroy(hostfence_virtual_event* event);

/* Asynchronous. `from` may be rewritten, `to` read, and either freed, only once the host has waited
 * for the stream, or for an event recorded on it after this call. */
HOSTFENCE_API hostfence_status hostfence_virtual_copy(hostfence_virtual_stream* stream, void* to,
                                                      const void* from, size_t size);
/* Asynchronous. The kernel runs on the device's thread with a copy of `arguments`, which may be
 * reused at once. What they point to is in use as the memory of a copy is. */
HOSTFENCE_API hostfence_status hostfence_virtual_launch(hostfence_virtual_stream* stream,
                                                        void (*kernel)(const void* arguments),
                                                        const void* arguments, size_t size);
/* Both are asynchronous, and release no memory to the host. The event may be recorded again or
 * destroyed at once: a wait binds to the record that was the latest at its call. */
HOSTFENCE_API hostfence_status hostfence_virtual_record(hostfence_virtual_event* event,
                                                        hostfence_virtual_stream* stream);
HOSTFENCE_API hostfence_status hostfence_virtual_wait(hostfence_virtual_stream* stream,
                                                      hostfence_virtual_event* event);
/* After HOSTFENCE_OK from any of these three, the memory of the work before it may be reused. */
HOSTFENCE_API hostfence_status hostfence_virtual_stream_sync(hostfence_virtual_stream* stream);
HOSTFENCE_API hostfence_status hostfence_virtual_event_sync(hostfence_virtual_event* event);
/* By default the first poll of a record gives HOSTFENCE_NOT_READY, and the second succeeds. */
HOSTFENCE_API hostfence_status hostfence_virtual_event_poll(hostfence_virtual_event* event);

#ifdef __cplusplus
}
#endif

/* ---- Compiling it out ------------------------------------------------------------------------
 * With HOSTFENCE_DISABLE, contexts are NULL, and the calls that only check leave no code and do not
 * evaluate their arguments. The library is then needed only for what does work: memory, the ring
 * and the virtual device.
 */
#ifdef HOSTFENCE_DISABLE
static inline hostfence_status hostfence_skip(int unevaluated) {
  (void)unevaluated;
  return HOSTFENCE_OK;
}
static inline hostfence_status hostfence_skip_create(int unevaluated, hostfence_context** out) {
  if (out) *out = NULL;
  return hostfence_skip(unevaluated);
}
static inline hostfence_context* hostfence_skip_default(void) { return NULL; }
#define hostfence_default() hostfence_skip_default()
#define hostfence_create(options, callback, user, context) \
  hostfence_skip_create(0 && hostfence_create(options, callback, user, context), context)
#define hostfence_destroy(...) hostfence_skip(0 && hostfence_destroy(__VA_ARGS__))
#define hostfence_check(...) hostfence_skip(0 && hostfence_check(__VA_ARGS__))
#define hostfence_report(...) hostfence_skip(0 && hostfence_report(__VA_ARGS__))
#define hostfence_declare_buffer(...) hostfence_skip(0 && hostfence_declare_buffer(__VA_ARGS__))
#define hostfence_declare_free(...) hostfence_skip(0 && hostfence_declare_free(__VA_ARGS__))
#define hostfence_guard_buffer(...) hostfence_skip(0 && hostfence_guard_buffer(__VA_ARGS__))
#define hostfence_declare_stream(...) hostfence_skip(0 && hostfence_declare_stream(__VA_ARGS__))
#define hostfence_close_stream(...) hostfence_skip(0 && hostfence_close_stream(__VA_ARGS__))
#define hostfence_read(...) hostfence_skip(0 && hostfence_read(__VA_ARGS__))
#define hostfence_write(...) hostfence_skip(0 && hostfence_write(__VA_ARGS__))
#define hostfence_access(...) hostfence_skip(0 && hostfence_access(__VA_ARGS__))
#define hostfence_record(...) hostfence_skip(0 && hostfence_record(__VA_ARGS__))
#define hostfence_wait(...) hostfence_skip(0 && hostfence_wait(__VA_ARGS__))
#define hostfence_forget_event(...) hostfence_skip(0 && hostfence_forget_event(__VA_ARGS__))
#define hostfence_sync(...) hostfence_skip(0 && hostfence_sync(__VA_ARGS__))
#define hostfence_sync_all(...) hostfence_skip(0 && hostfence_sync_all(__VA_ARGS__))
#endif

#endif
