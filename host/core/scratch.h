/* Scratch memory: a stack for each kind of memory, whose slabs are kept between calls so that a
 * repeated call allocates nothing. */
#ifndef SKF_CORE_SCRATCH_H
#define SKF_CORE_SCRATCH_H

#include "common/backend.h"

typedef struct {
  struct skf_slab *first[3]; /* by skf_memory */
  skf_mark top;
  size_t held; /* bytes in all slabs */
} skf_arena;

/* 256-byte aligned and uninitialised; valid until a rewind to an earlier mark, or the call's end.
 */
skf_status skf_scratch(skf_context *ctx, skf_memory memory, size_t bytes, void **data);

/* Column-major, with no gaps. */
skf_status skf_scratch_matrix(skf_context *ctx, skf_memory memory, int64_t rows, int64_t cols,
                              skf_dtype dtype, skf_matrix *matrix);

/* Zeros in host memory. */
skf_status skf_scratch_doubles(skf_context *ctx, int64_t count, double **values);

/* Memory that outlives calls, from the same allocator: a multiple of 256 bytes, or NULL. */
void *skf_allocate(skf_context *ctx, skf_memory memory, size_t bytes);
void skf_release(skf_context *ctx, skf_memory memory, void *data, size_t bytes);

skf_mark skf_scratch_mark(skf_context *ctx);
void skf_scratch_rewind(skf_context *ctx, skf_mark mark);

/* Empties the stacks. A call that has to allocate first gives back the slabs it has not used. */
void skf_scratch_end_call(skf_context *ctx);

/* Empties the stacks within a call, and gives every slab back once queued work is over. */
skf_status skf_scratch_restart(skf_context *ctx);

/* Gives every slab back, between calls and with the GPU entered if it is open. */
void skf_scratch_destroy(skf_context *ctx);

#endif
