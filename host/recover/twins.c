/* A column's products with a few random vectors are in the same proportions as its twin's. */
#include "recover/twins.h"

#include <string.h>

#include "recover/fit.h"

enum { PROBES = 3 };

typedef struct {
  double shares[PROBES]; /* of the sum of the squared products */
  int64_t next;          /* column in its bucket, or -1 */
} signature;

/* The squares of the unit columns' products with one probe. */
static skf_status measure_products(const skf_recovery *self, skf_matrix probe, int which,
                                   signature *signatures) {
  const skf_map *map = self->map;
  const int64_t parts = skf_parts(map->dtype);
  skf_mark mark = skf_scratch_mark(self->ctx);
  skf_matrix products;
  SKF_TRY(skf_new_block(self->engine, map->cols, 1, map->dtype, &products));
  SKF_TRY(skf_map_adjoint(map, probe, products));
  SKF_TRY(skf_on_host(self->ctx, products, &products));
  const double *values = products.data;
  for (int64_t col = 0; col < map->cols; col++) {
    double unit = 1 / self->lengths[col];
    double re = unit * values[parts * col], im = parts == 2 ? unit * values[2 * col + 1] : 0;
    signatures[col].shares[which] = re * re + im * im;
  }
  skf_scratch_rewind(self->ctx, mark);
  return SKF_OK;
}

static void keep_whole_blocks(bool *twins, int64_t cols, int64_t width) {
  for (bool *block = twins; width > 1 && block < twins + cols; block += width)
    if (memchr(block, false, width)) memset(block, false, width);
}

/* Buckets hold ranges of the first share. A column with no twin in them yet joins its own. */
static int64_t find_or_add(signature *all, int64_t *buckets, int64_t count, int64_t col) {
  const double window = 1e-10, scale = (double)(count - 1);
  const double *own = all[col].shares;
  int64_t last = (int64_t)(own[0] * scale + window * scale);
  for (int64_t bucket = (int64_t)(own[0] * scale - window * scale);
       bucket <= skf_min(last, count - 1); bucket++)
    for (int64_t other = buckets[bucket]; other >= 0; other = all[other].next)
      if (fabs(all[other].shares[0] - own[0]) <= window &&
          fabs(all[other].shares[1] - own[1]) <= window)
        return other;
  int64_t *first = &buckets[(int64_t)(own[0] * scale)];
  all[col].next = *first;
  return *first = col;
}

/* By the first `probes` products, with a constant in place of the others. */
static skf_status match_columns(const skf_recovery *self, int probes, bool *twins) {
  const int64_t cols = self->map->cols;
  skf_mark mark = skf_scratch_mark(self->ctx);
  int64_t *buckets;
  signature *all;
  skf_matrix vectors;
  SKF_TRY(skf_scratch(self->ctx, SKF_HOST, cols * sizeof *all, (void **)&all));
  SKF_TRY(skf_new_probes(self, self->map->rows, probes, &vectors));
  for (int probe = 0; probe < probes; probe++)
    SKF_TRY(measure_products(self, skf_col_range(vectors, probe, 1), probe, all));
  SKF_TRY(skf_scratch_indices(self->ctx, cols, &buckets));
  memset(twins, false, cols * sizeof *twins);
  memset(buckets, -1, cols * sizeof *buckets);
  for (int64_t col = 0; col < cols; col++) {
    double *shares = all[col].shares;
    for (int probe = probes; probe < PROBES; probe++) shares[probe] = 0.25;
    double sum = shares[0] + shares[1] + shares[2], unit = 1 / sum;
    if (!isnormal(sum)) continue; /* a zero column has none */
    for (int probe = 0; probe < PROBES; probe++) shares[probe] *= unit;
    int64_t other = find_or_add(all, buckets, cols, col);
    if (other != col) twins[col] = twins[other] = true;
  }
  skf_scratch_rewind(self->ctx, mark);
  return SKF_OK;
}

/* A matrix's columns have exact lengths, so twins agree in even one product. Few others do. */
skf_status skf_find_twins(const skf_recovery *self, bool **twins) {
  const int64_t cols = self->map->cols, most_screened = 1 << 15;
  const bool screening = skf_can_copy_columns(self->map) && cols <= most_screened;
  SKF_TRY(skf_scratch(self->ctx, SKF_HOST, cols * sizeof **twins, (void **)twins));
  if (screening) SKF_TRY(match_columns(self, 1, *twins));
  if (!screening || memchr(*twins, true, cols)) SKF_TRY(match_columns(self, PROBES, *twins));
  keep_whole_blocks(*twins, cols, self->model.width);
  return SKF_OK;
}

bool skf_any_twin(const bool *twins, const int64_t *columns, int64_t count) {
  for (int64_t at = 0; at < count; at++)
    if (columns[at] >= 0 && twins[columns[at]]) return true;
  return false;
}
