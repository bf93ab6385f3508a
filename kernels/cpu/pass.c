/* One read of the rows: packs them a tile at a time, and sums with compensation. */
#include <cblas.h>

#include "cpu/state.h"

enum { TILE_ROWS = 256 };

/* The sums are laid out as n rows of [gram gradient], above a row that ends in the squares. */
typedef struct skf_cpu_pass {
  skf_pass request;
  skf_matrix tile, partial, total, lost;
  int64_t used_rows;
} skf_cpu_pass;

skf_status skf_cpu_pass_begin(skf_device_state *state, const skf_pass *request) {
  SKF_TRY(skf_cpu_scratch(state, sizeof *state->pass, &state->pass));
  skf_cpu_pass *pass = state->pass;
  *pass = (skf_cpu_pass){.request = *request};
  skf_dtype dtype = request->gradient.dtype;
  int64_t n = request->unknowns, width = n + request->x.cols;
  int64_t fitting = request->budget / skf_max(width * skf_entry_bytes(dtype), 1);
  SKF_TRY(
      skf_cpu_matrix(state, skf_max(skf_min(TILE_ROWS, fitting), 1), width, dtype, &pass->tile));
  skf_matrix *sums[] = {&pass->partial, &pass->total, &pass->lost};
  for (int i = 0; i < 3; i++) {
    SKF_TRY(skf_cpu_matrix(state, n + 1, width, dtype, sums[i]));
    SKF_TRY(skf_cpu_rescale(state, NULL, (skf_matrix){0}, NULL, NULL, *sums[i]));
  }
  return SKF_OK;
}

static skf_status add_tile(skf_device_state *state, const skf_rows *rows) {
  skf_cpu_pass *pass = state->pass;
  const skf_pass *request = &pass->request;
  int64_t n = request->unknowns, k = request->x.cols, parts = skf_parts(pass->tile.dtype);
  skf_matrix tile = skf_row_range(pass->tile, 0, rows->a.rows), p = request->preconditioner;
  skf_matrix m = skf_col_range(tile, 0, n), e = skf_col_range(tile, n, k);
  SKF_TRY(skf_cpu_rescale(state, NULL, (skf_matrix){0}, NULL, NULL, e));
  SKF_TRY(skf_cpu_pack(state, rows, NULL, request->scale, tile));
  SKF_TRY(skf_cpu_multiply(state, -1, m, false, request->x, 1, e));
  if (p.data && parts == 2)
    cblas_ztrsm(CblasColMajor, CblasRight, CblasUpper, CblasNoTrans, CblasNonUnit, m.rows, n,
                (double[2]){1}, p.data, p.ld, m.data, m.ld);
  else if (p.data)
    cblas_dtrsm(CblasColMajor, CblasRight, CblasUpper, CblasNoTrans, CblasNonUnit, m.rows, n, 1,
                p.data, p.ld, m.data, m.ld);
  int64_t first = request->kind == SKF_PASS_GRADIENT ? n : 0;
  SKF_TRY(skf_cpu_multiply(state, 1, m, true, skf_col_range(tile, first, n + k - first), 0,
                           skf_part(pass->partial, 0, first, n, n + k - first)));
  for (int64_t col = 0; col < k; col++) {
    const double *residual = skf_cpu_column(e, col);
    skf_cpu_column(pass->partial, n + col)[n * parts] =
        cblas_ddot(e.rows * parts, residual, 1, residual, 1);
  }
  double *partial = pass->partial.data, *total = pass->total.data, *lost = pass->lost.data;
  for (int64_t i = first * (n + 1) * parts; i < (n + k) * (n + 1) * parts; i++) {
    double term = partial[i] + lost[i], sum = total[i] + term;
    lost[i] = term - (sum - total[i]);
    total[i] = sum;
  }
  for (int64_t row = 0; rows->lead != SKF_LEAD_ZEROS && row < tile.rows; row++) {
    const void *weight = rows->weights.data ? skf_address(rows->weights, row, 0) : NULL;
    pass->used_rows += !weight || (skf_is_single(rows->weights.dtype) ? *(const float *)weight
                                                                      : *(const double *)weight);
  }
  return SKF_OK;
}

skf_status skf_cpu_pass_rows(skf_device_state *state, const skf_rows *rows) {
  int64_t step = state->pass->tile.rows;
  for (int64_t first = 0; first < rows->a.rows; first += step) {
    skf_rows tile = skf_rows_range(*rows, first, skf_min(step, rows->a.rows - first));
    SKF_TRY(add_tile(state, &tile));
  }
  return SKF_OK;
}

skf_status skf_cpu_pass_end(skf_device_state *state) {
  skf_cpu_pass *pass = state->pass;
  const skf_pass *request = &pass->request;
  int64_t n = request->unknowns, k = request->x.cols;
  if (request->kind != SKF_PASS_GRADIENT)
    SKF_TRY(skf_cpu_copy(state, skf_part(pass->total, 0, 0, n, n), request->gram));
  SKF_TRY(skf_cpu_copy(state, skf_part(pass->total, 0, n, n, k), request->gradient));
  for (int64_t col = 0; col < k; col++)
    request->squares[col] = *(double *)skf_address(pass->total, n, n + col);
  *request->used_rows = pass->used_rows;
  return SKF_OK;
}
