/* Host memory that outlives the context's calls, and is freed all at once. Start from zeros. */
#ifndef SKF_REGRESSION_POOL_H
#define SKF_REGRESSION_POOL_H

#include "core/context.h"

typedef struct {
  struct skf_pool_piece *last;
} skf_pool;

/* Zeros, or NULL with a message. Never NULL merely because the count is 0. */
void *skf_pool_zeros(skf_context *ctx, skf_pool *pool, int64_t count, size_t each);

/* The same, but not cleared. */
void *skf_pool_room(skf_context *ctx, skf_pool *pool, int64_t count, size_t each);

/* Points `pointer` at `count` zeros of its type, and gives a status. */
#define SKF_TAKE(ctx, pool, count, pointer)                                                        \
  (((pointer) = skf_pool_zeros(ctx, pool, count, sizeof *(pointer))) ? SKF_OK : SKF_OUT_OF_MEMORY)

/* Zeros: column-major doubles with no gaps. */
skf_status skf_pool_matrix(skf_context *ctx, skf_pool *pool, int64_t rows, int64_t cols,
                           skf_matrix *m);

/* Refuses text that is NULL or not UTF-8, calling it `what`. */
skf_status skf_pool_text(skf_context *ctx, skf_pool *pool, const char *what, const char *text,
                         const char **copy);

void skf_pool_empty(skf_pool *pool);

static inline double *skf_doubles(skf_matrix m, int64_t col) {
  return (double *)m.data + col * m.ld;
}

#endif
