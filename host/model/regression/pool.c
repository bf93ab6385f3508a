#include "model/regression/pool.h"

#include <errno.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>

struct skf_pool_piece {
  struct skf_pool_piece *previous;
  max_align_t data[];
};

static void *take(skf_context *ctx, skf_pool *pool, int64_t count, size_t each, bool cleared) {
  double bytes = (double)count * (double)each;
  struct skf_pool_piece *piece = NULL;
  size_t size = sizeof *piece + count * each;
  if (bytes < 0x1p46) piece = cleared ? calloc(1, size) : malloc(size);
  if (!piece) {
    skf_record_failure(ctx, SKF_OUT_OF_MEMORY, "out of memory: could not allocate %.0f bytes",
                       bytes);
    return NULL;
  }
  piece->previous = pool->last;
  pool->last = piece;
  return piece->data;
}

void *skf_pool_zeros(skf_context *ctx, skf_pool *pool, int64_t count, size_t each) {
  return take(ctx, pool, count, each, true);
}

void *skf_pool_room(skf_context *ctx, skf_pool *pool, int64_t count, size_t each) {
  return take(ctx, pool, count, each, false);
}

skf_status skf_pool_matrix(skf_context *ctx, skf_pool *pool, int64_t rows, int64_t cols,
                           skf_matrix *m) {
  *m = (skf_matrix){.data = skf_pool_zeros(ctx, pool, rows, cols * sizeof(double)),
                    .rows = rows,
                    .cols = cols,
                    .ld = skf_max(rows, 1)};
  return m->data ? SKF_OK : SKF_OUT_OF_MEMORY;
}

skf_status skf_pool_text(skf_context *ctx, skf_pool *pool, const char *what, const char *text,
                         const char **copy) {
  errno = 0;
  json_t *checked = json_string(text);
  if (!checked && errno == ENOMEM)
    return skf_fail(ctx, SKF_OUT_OF_MEMORY, "out of memory for %s", what);
  json_decref(checked);
  if (!checked) return skf_fail(ctx, SKF_INVALID_ARGUMENT, "%s is NULL or not UTF-8 text", what);
  char *room;
  size_t bytes = strlen(text) + 1;
  SKF_TRY(SKF_TAKE(ctx, pool, bytes, room));
  *copy = memcpy(room, text, bytes);
  return SKF_OK;
}

void skf_pool_empty(skf_pool *pool) {
  while (pool->last) {
    struct skf_pool_piece *piece = pool->last;
    pool->last = piece->previous;
    free(piece);
  }
}
