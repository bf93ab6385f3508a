#include "core/scratch.h"

#include <sanitizer/asan_interface.h>
#include <stdlib.h>
#include <string.h>

#include "core/context.h"

enum { ALIGNMENT = 256, SMALLEST_SLAB = 256 << 10 };

typedef struct skf_slab {
  struct skf_slab *next;
  char *data;
  size_t bytes;
  bool touched; /* by this call */
} skf_slab;

static size_t aligned(size_t bytes) { return (bytes + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT; }

void *skf_allocate(skf_context *ctx, skf_memory memory, size_t bytes) {
  const skf_allocator *allocator = &ctx->options.allocator;
  if (allocator->allocate) return allocator->allocate(allocator->user, bytes, memory);
  if (memory == SKF_HOST) return aligned_alloc(ALIGNMENT, bytes);
  return SKF_RUN(&ctx->cuda, allocate, memory, bytes);
}

void skf_release(skf_context *ctx, skf_memory memory, void *data, size_t bytes) {
  const skf_allocator *allocator = &ctx->options.allocator;
  if (allocator->allocate)
    allocator->release(allocator->user, data, bytes, memory);
  else if (memory == SKF_HOST)
    free(data);
  else
    SKF_RUN(&ctx->cuda, release, memory, data);
}

static void release(skf_context *ctx, skf_memory memory, skf_slab *slab) {
  if (memory == SKF_HOST) ASAN_UNPOISON_MEMORY_REGION(slab->data, slab->bytes);
  skf_release(ctx, memory, slab->data, slab->bytes);
  ctx->arena.held -= slab->bytes;
  free(slab);
}

/* Leaves the GPU's slabs alone in a call that runs without it. */
static void release_untouched(skf_context *ctx) {
  for (skf_memory memory = SKF_HOST; memory <= (ctx->cuda_entered ? SKF_PINNED : SKF_HOST);
       memory++)
    for (skf_slab **link = &ctx->arena.first[memory]; *link;) {
      skf_slab *slab = *link;
      if (slab->touched) {
        link = &slab->next;
      } else {
        *link = slab->next;
        release(ctx, memory, slab);
      }
    }
}

static bool within_limit(const skf_context *ctx, size_t bytes) {
  uint64_t limit = ctx->options.memory_limit;
  return !limit || (bytes <= limit && ctx->arena.held <= limit - bytes);
}

/* Lets go of the slabs above the top of each stack, once queued work has finished with them. */
static skf_status forget_rewound(skf_context *ctx) {
  if (ctx->cuda_entered) {
    ctx->cuda_entered = false;
    SKF_TRY(SKF_RUN(&ctx->cuda, leave, true));
    SKF_TRY(skf_use_cuda(ctx));
  }
  for (skf_memory memory = SKF_HOST; memory <= SKF_PINNED; memory++) {
    skf_slab *top = ctx->arena.top.slab[memory];
    for (skf_slab *slab = top ? top->next : ctx->arena.first[memory]; slab; slab = slab->next)
      slab->touched = false;
  }
  return SKF_OK;
}

static skf_status append_slab(skf_context *ctx, skf_memory memory, size_t bytes, skf_slab **added) {
  static const char *const kinds[] = {"host", "device", "pinned host"};
  if (!within_limit(ctx, bytes)) SKF_TRY(forget_rewound(ctx));
  release_untouched(ctx);
  if (bytes < SMALLEST_SLAB && within_limit(ctx, 4 * (size_t)SMALLEST_SLAB)) bytes = SMALLEST_SLAB;
  if (!within_limit(ctx, bytes))
    return skf_fail(ctx, SKF_OUT_OF_MEMORY,
                    "the memory limit of %zu bytes is too low: the solver needs more for "
                    "its matrices and vectors, and a further %zu bytes did not fit",
                    (size_t)ctx->options.memory_limit, bytes);
  skf_slab *slab = malloc(sizeof *slab);
  char *data = slab ? skf_allocate(ctx, memory, bytes) : NULL;
  if (!data) {
    ctx->retry.gpu_full = slab && memory != SKF_HOST;
    free(slab);
    return skf_fail(ctx, SKF_OUT_OF_MEMORY, "out of %s memory: could not allocate %zu bytes",
                    kinds[memory], bytes);
  }
  *slab = (skf_slab){.data = data, .bytes = bytes};
  if (memory == SKF_HOST) ASAN_POISON_MEMORY_REGION(data, bytes);
  skf_slab **link = &ctx->arena.first[memory];
  while (*link) link = &(*link)->next;
  *link = *added = slab;
  ctx->arena.held += bytes;
  return SKF_OK;
}

skf_status skf_scratch(skf_context *ctx, skf_memory memory, size_t bytes, void **data) {
  SKF_TRY(skf_poll(ctx));
  if (bytes > SIZE_MAX / 4)
    return skf_fail(ctx, SKF_OUT_OF_MEMORY, "this problem needs more memory than can be addressed");
  skf_mark *top = &ctx->arena.top;
  size_t needed = aligned(bytes + !bytes), used = top->used[memory];
  skf_slab *slab = top->slab[memory] ? top->slab[memory] : ctx->arena.first[memory];
  while (slab && slab->bytes - used < needed) {
    slab = slab->next;
    used = 0;
  }
  if (!slab) SKF_TRY(append_slab(ctx, memory, needed, &slab));
  slab->touched = true;
  top->slab[memory] = slab;
  top->used[memory] = used + needed;
  *data = slab->data + used;
  if (memory == SKF_HOST) ASAN_UNPOISON_MEMORY_REGION(*data, bytes);
  return SKF_OK;
}

skf_status skf_scratch_matrix(skf_context *ctx, skf_memory memory, int64_t rows, int64_t cols,
                              skf_dtype dtype, skf_matrix *matrix) {
  size_t bytes;
  if (__builtin_mul_overflow(rows * skf_entry_bytes(dtype), cols, &bytes)) bytes = SIZE_MAX;
  *matrix = (skf_matrix){
      .rows = rows, .cols = cols, .ld = skf_max(rows, 1), .dtype = dtype, .memory = memory};
  return skf_scratch(ctx, memory, bytes, &matrix->data);
}

skf_status skf_scratch_doubles(skf_context *ctx, int64_t count, double **values) {
  SKF_TRY(skf_scratch(ctx, SKF_HOST, count * sizeof(double), (void **)values));
  memset(*values, 0, count * sizeof(double));
  return SKF_OK;
}

skf_mark skf_scratch_mark(skf_context *ctx) { return ctx->arena.top; }

void skf_scratch_rewind(skf_context *ctx, skf_mark mark) {
  ctx->arena.top = mark;
#ifdef __SANITIZE_ADDRESS__
  size_t used = mark.used[SKF_HOST];
  skf_slab *slab = mark.slab[SKF_HOST] ? mark.slab[SKF_HOST] : ctx->arena.first[SKF_HOST];
  for (; slab; slab = slab->next, used = 0)
    ASAN_POISON_MEMORY_REGION(slab->data + used, slab->bytes - used);
#endif
}

void skf_scratch_end_call(skf_context *ctx) {
  skf_scratch_rewind(ctx, (skf_mark){0});
  for (skf_memory memory = SKF_HOST; memory <= SKF_PINNED; memory++)
    for (skf_slab *slab = ctx->arena.first[memory]; slab; slab = slab->next) slab->touched = false;
}

skf_status skf_scratch_restart(skf_context *ctx) {
  skf_scratch_end_call(ctx);
  SKF_TRY(forget_rewound(ctx));
  release_untouched(ctx);
  return SKF_OK;
}

void skf_scratch_destroy(skf_context *ctx) { release_untouched(ctx); }
