/* A column's products with a few random vectors are in the same proportions as its twin's. */
#include "recover/twins.h"

#include <stdlib.h>
#include <string.h>

#include "recover/fit.h"

enum { PROBES = 3 };

typedef struct {
  double shares[PROBES]; /* of the sum of the squared products */
  int64_t column;
} signature;

static skf_status measure_products(const skf_recovery *self, signature *signatures) {
  const skf_map *map = self->map;
  skf_matrix probes, products, host;
  SKF_TRY(skf_new_normals(self, map->rows, PROBES, &probes));
  SKF_TRY(skf_new_block(self->engine, map->cols, 1, map->dtype, &products));
  for (int probe = 0; probe < PROBES; probe++) {
    SKF_TRY(skf_map_adjoint(map, skf_col_range(probes, probe, 1), products));
    SKF_TRY(skf_on_host(self->ctx, products, &host));
    for (int64_t col = 0; col < map->cols; col++) {
      double complex value = skf_get(host, col, 0) / self->lengths[col];
      signatures[col].shares[probe] = creal(value) * creal(value) + cimag(value) * cimag(value);
    }
  }
  return SKF_OK;
}

static void keep_whole_blocks(bool *twins, int64_t cols, int64_t width) {
  for (bool *block = twins; width > 1 && block < twins + cols; block += width)
    if (memchr(block, false, width)) memset(block, false, width);
}

skf_status skf_find_twins(const skf_recovery *self, bool **twins) {
  const double window = 1e-10;
  int64_t cols = self->map->cols, count = 0;
  signature *sorted;
  SKF_TRY(skf_scratch(self->ctx, SKF_HOST, cols * sizeof **twins, (void **)twins));
  skf_mark mark = skf_scratch_mark(self->ctx);
  SKF_TRY(skf_scratch(self->ctx, SKF_HOST, cols * sizeof *sorted, (void **)&sorted));
  SKF_TRY(measure_products(self, sorted));
  for (int64_t col = 0; col < cols; col++) {
    const double *squares = sorted[col].shares, sum = squares[0] + squares[1] + squares[2];
    (*twins)[col] = false;
    if (isnormal(sum)) /* a zero column has none */
      sorted[count++] = (signature){{squares[0] / sum, squares[1] / sum}, col};
  }
  qsort(sorted, count, sizeof *sorted, skf_by_first_double);
  for (const signature *one = sorted, *end = sorted + count; one < end; one++)
    for (const signature *other = one + 1;
         other < end && other->shares[0] - one->shares[0] <= window; other++) {
      if (fabs(other->shares[1] - one->shares[1]) > window) continue;
      (*twins)[one->column] = (*twins)[other->column] = true;
      break;
    }
  keep_whole_blocks(*twins, cols, self->model.width);
  skf_scratch_rewind(self->ctx, mark);
  return SKF_OK;
}

bool skf_any_twin(const bool *twins, const int64_t *columns, int64_t count) {
  for (int64_t at = 0; at < count; at++)
    if (columns[at] >= 0 && twins[columns[at]]) return true;
  return false;
}
