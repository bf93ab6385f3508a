/* The inside of a context, and the bracket around every public call. */
#ifndef SKF_CORE_CONTEXT_H
#define SKF_CORE_CONTEXT_H

#include "common/backend.h"
#include "core/scratch.h"

/* An open back end. */
typedef struct {
  const skf_backend *ops;
  skf_device_state *state;
  skf_traits traits;
  skf_context *ctx;
} skf_engine;

/* Calls one operation of an engine: SKF_RUN(engine, copy, from, to). */
#define SKF_RUN(engine, operation, ...) ((engine)->ops->operation((engine)->state, __VA_ARGS__))

/* Sizes at which the algorithms change course. Tests shrink them to reach every route. */
typedef struct {
  int64_t budget;              /* bytes for buffers of rows, all together */
  int64_t pilot_rows;          /* fewest rows in a pilot sample */
  int64_t householder_entries; /* on the CPU, up to this size plain Householder is fastest */
  int64_t householder_aspect;  /* and so it is below this many rows for each column */
  int64_t householder_bytes;   /* of a block of rows that the CPU factors in its cache */
  double gram_columns;         /* on the CPU, a Gram matrix this wide takes as long as a read */
  double trial_iterations;     /* that a sparse solve may try first, however cheap its factor is */
  double poll_seconds;         /* between two questions to the caller's poll function */
} skf_tuning;

typedef struct {
  skf_poll_function function;
  void *user;
  double next;  /* when to ask again */
  bool stopped; /* holds for the rest of the call, so that no fallback outlives it */
} skf_poll_state;

/* Of the current call. */
typedef struct {
  int64_t usual_budget; /* nonzero while the tuning's is lowered */
  bool gpu_full;        /* an allocation of device or pinned memory failed */
  bool gpu_required;    /* the caller named the GPU, or has data there */
  bool shun_gpu;        /* automatic selection takes the CPU */
} skf_retry_state;

struct skf_context {
  skf_context_options options;
  skf_status creation; /* a context that could not be created refuses all work */
  skf_services services;
  skf_tuning tuning;
  struct skf_peers *peers; /* see core/peers.h; NULL: this process has all the rows */
  skf_engine cpu, cuda;
  bool cuda_absent;  /* automatic selection looked for a GPU, and found none */
  bool cuda_entered; /* the current call is between the GPU's enter and leave */
  bool capturing;    /* when the GPU was last entered, its stream was being captured into a graph */
  bool capturable;   /* the current call may go on then: it takes no scratch, and does not wait */
  skf_poll_state poll;
  skf_retry_state retry;
  skf_arena arena;
  char message[512];
};

skf_status skf_record_failure(skf_context *ctx, skf_status status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Records the message and gives the status: a macro, so that analysers see which status. */
#define skf_fail(ctx, status, ...) (skf_record_failure(ctx, SKF_OK, __VA_ARGS__), (status))

/* Starts a public call. */
skf_status skf_call_begin(skf_context *ctx);

/* Ends it: releases scratch and, with `wait` or after an error, finishes the GPU's work. Returns
 * `status`, unless that was an answer and the GPU then failed. */
skf_status skf_call_end(skf_context *ctx, skf_status status, bool wait);

/* Fails if the caller wants to stop. Taking scratch asks, and so should any long loop that takes
 * none. It costs a few nanoseconds. */
skf_status skf_poll(skf_context *ctx);

/* If a full GPU caused this status, makes the context ask less of it, empties the scratch, and
 * returns true. Call it until it returns false, which restores the context. */
bool skf_should_retry(skf_context *ctx, skf_status status);

/* Sets `status` by `work`, the whole body of a public call, which a failure must leave able to
 * start afresh. */
#define SKF_RETRY(ctx, status, work)                                                               \
  do (status) = (work);                                                                            \
  while (skf_should_retry(ctx, status))

/* Opens the GPU if need be, and enters it for the rest of this call. */
skf_status skf_use_cuda(skf_context *ctx);

/* The failure of a call that meets a capture, and cannot be part of it. */
skf_status skf_refuse_capture(skf_context *ctx);

/* The engine for a job that takes about `flops` on `bytes` of input, ready for use. `on_device`
 * says whether any of its views is in device memory. */
skf_status skf_choose_engine(skf_context *ctx, bool on_device, double flops, double bytes,
                             skf_engine **engine);

/* Seconds on a monotonic clock. */
double skf_now(void);

#endif
