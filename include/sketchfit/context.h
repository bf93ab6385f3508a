/* A context holds the device, the stream, reusable scratch memory and the last error message.
 * Use each from one thread at a time; separate contexts share nothing. */
#ifndef SKETCHFIT_CONTEXT_H
#define SKETCHFIT_CONTEXT_H

#include <sketchfit/types.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct skf_context skf_context;

typedef enum {
  SKF_DEVICE_AUTO = 0, /* the GPU for device data; for host data, whichever is faster */
  SKF_DEVICE_CPU = 1,
  SKF_DEVICE_CUDA = 2
} skf_device;

/* Supplies all scratch memory. `allocate` returns 256-byte aligned memory of the given kind, or
 * NULL. The context keeps what it gets, for later calls, until it needs the room or is destroyed.
 */
typedef struct {
  void *(*allocate)(void *user, size_t bytes, skf_memory memory);
  void (*release)(void *user, void *data, size_t bytes, skf_memory memory);
  void *user;
} skf_allocator;

/* Zero means default, in every options struct. */
typedef struct {
  uint64_t size; /* sizeof(skf_context_options) */
  skf_device device;
  int32_t device_index;  /* which GPU */
  void *stream;          /* a cudaStream_t; NULL: the default stream */
  uint64_t memory_limit; /* most bytes of scratch, host and device together; 0: no limit */
  skf_allocator allocator;
} skf_context_options;

typedef struct {
  uint64_t size;         /* sizeof(skf_device_info) */
  char name[256];        /* for the CPU, the instruction set in use */
  uint64_t memory_bytes; /* all of the device's memory */
  int32_t processors;    /* threads, or streaming multiprocessors */
  int32_t capability;    /* 90 for sm_90; 0 for the CPU */
} skf_device_info;

/* options may be NULL. Even on failure *ctx is set, so that skf_message can explain, and must be
 * destroyed; it is NULL only if there was no memory for it. Naming an absent GPU is an error. */
SKF_API skf_status skf_context_create(const skf_context_options *options, skf_context **ctx);

/* ctx may be NULL. */
SKF_API void skf_context_destroy(skf_context *ctx);

/* Later calls run on this cudaStream_t. */
SKF_API skf_status skf_context_set_stream(skf_context *ctx, void *stream);

/* Returns nonzero to stop the call that is running. It may not use that call's context. */
typedef int (*skf_poll_function)(void *user);

/* Later calls ask `poll` whether to go on: on the calling thread, between blocks, passes and
 * iterations, and at most ten times a second. It may read a flag that another thread or a signal
 * handler sets. A call that it stops gives SKF_INTERRUPTED, and leaves its outputs undefined, an
 * accumulator as it was, and the context usable. NULL ends the polling. */
SKF_API skf_status skf_context_set_poll(skf_context *ctx, skf_poll_function poll, void *user);

/* Why the last call on this context failed, or "". Valid until the next call. ctx may be NULL. */
SKF_API const char *skf_message(const skf_context *ctx);

/* The number of usable GPUs. When that is 0, skf_message says why. */
SKF_API int skf_cuda_device_count(skf_context *ctx);

/* Describes the CPU (index is ignored) or one GPU. Set info->size first. */
SKF_API skf_status skf_describe_device(skf_context *ctx, skf_device device, int index,
                                       skf_device_info *info);

#ifdef __cplusplus
}
#endif
#endif
