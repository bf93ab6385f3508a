/* Takes a batch's members from the caller's B, and their answers to the caller's X. */
#include <float.h>

#include "recover/problem.h"

skf_status skf_fail_on_products(const skf_recovery *self) {
  return skf_fail(self->ctx, SKF_NON_FINITE,
                  "the operator or the model gave NaN or infinity for a finite vector");
}

skf_status skf_fail_on_overflow(const skf_recovery *self) {
  return skf_fail(self->ctx, SKF_NON_FINITE, "X is too large for %s: rescale A or B",
                  skf_dtype_name(self->x.dtype));
}

skf_status skf_check_range(const skf_recovery *self, skf_matrix x, double *largest) {
  skf_status status = skf_check_finite(self->engine, "X", x, largest);
  if (status == SKF_NON_FINITE ||
      (status == SKF_OK && skf_is_single(self->x.dtype) && *largest > FLT_MAX))
    return skf_fail_on_overflow(self);
  return status;
}

skf_status skf_tell_apart(const skf_recovery *self, skf_matrix x, skf_matrix other, double fraction,
                          bool *different) {
  double size, gap;
  SKF_TRY(skf_add_scaled(self->engine, 1, other, -1, x, other));
  SKF_TRY(skf_check_range(self, x, &size));
  SKF_TRY(skf_check_range(self, other, &gap));
  *different = gap > fraction * size;
  return SKF_OK;
}

static skf_status fill_with_nan(const skf_recovery *self, skf_matrix column) {
  skf_mark mark = skf_scratch_mark(self->ctx);
  skf_matrix host;
  SKF_TRY(skf_scratch_matrix(self->ctx, SKF_HOST, column.rows, 1, SKF_COMPLEX128, &host));
  for (int64_t at = 0; at < 2 * host.rows; at++) ((double *)host.data)[at] = NAN;
  SKF_TRY(skf_store(self->ctx, host, column));
  skf_scratch_rewind(self->ctx, mark);
  return SKF_OK;
}

static skf_status give_up_on(const skf_recovery *self, int64_t index) {
  self->cases[index].stop = SKF_RECOVER_NON_FINITE;
  if (self->parameters.data)
    SKF_TRY(fill_with_nan(self, skf_col_range(self->parameters, index, 1)));
  return fill_with_nan(self, skf_col_range(self->x, index, 1));
}

skf_status skf_load_members(const skf_recovery *self, int64_t first, skf_matrix b) {
  skf_engine *engine = self->engine;
  skf_mark mark = skf_scratch_mark(self->ctx);
  int64_t count = b.cols / self->joint;
  SKF_TRY(skf_transfer(engine, skf_col_range(self->b, first * self->joint, b.cols), b));
  if (self->count == 1) SKF_TRY(skf_check_finite(engine, "B", b, NULL));

  skf_matrix whole = b; /* a column for each member */
  whole.ld = whole.rows = b.rows * self->joint;
  whole.cols = count;
  double *maxima, *numbers;
  SKF_TRY(skf_new_scalars(engine, count, &maxima));
  SKF_TRY(skf_scratch_doubles(self->ctx, count, &numbers));
  SKF_TRY(SKF_VECTORS(engine, maxima, whole, maxima));
  SKF_TRY(skf_fetch_scalars(engine, maxima, count, numbers));
  for (int64_t at = 0; at < count; at++) {
    bool finite = isfinite(numbers[at]);
    numbers[at] = !finite ? 0 : numbers[at] == 0 ? 1 : ldexp(1, -ilogb(fmax(numbers[at], DBL_MIN)));
    self->cases[first + at] = (skf_case){.scale = numbers[at], .error = NAN};
    if (!finite) SKF_TRY(give_up_on(self, first + at));
  }
  skf_sum scaled = {{{.x = whole, .factor = 1}}};
  SKF_TRY(
      skf_place_array(engine, numbers, count * (int64_t)sizeof *numbers, &scaled.terms[0].times));
  SKF_TRY(SKF_VECTORS(engine, combine, &scaled, whole, maxima));
  SKF_TRY(skf_fetch_scalars(engine, maxima, count, numbers));
  for (int64_t at = 0; at < count; at++) {
    skf_case *member = &self->cases[first + at];
    member->norm = member->residual = sqrt(numbers[at]);
  }
  skf_scratch_rewind(self->ctx, mark);
  return SKF_OK;
}

skf_status skf_solve_members(const skf_recovery *self, skf_member_solver *solve, void *solver) {
  skf_engine *engine = self->engine;
  skf_matrix b, x;
  SKF_TRY(skf_new_block(engine, self->map->rows, 1, self->map->dtype, &b));
  SKF_TRY(skf_new_block(engine, self->map->cols, 1, self->map->dtype, &x));
  for (int64_t index = 0; index < self->count; index++) {
    skf_mark mark = skf_scratch_mark(self->ctx);
    SKF_TRY(skf_load_members(self, index, b));
    if (self->cases[index].scale == 0) continue;
    SKF_TRY(solve(solver, index, b, x));
    double largest;
    SKF_TRY(skf_check_range(self, x, &largest));
    SKF_TRY(skf_transfer(engine, x, skf_col_range(self->x, index, 1)));
    skf_scratch_rewind(self->ctx, mark);
  }
  return SKF_OK;
}

skf_status skf_write_parameters(const skf_recovery *self, int64_t index, skf_matrix column) {
  if (!self->parameters.data) return SKF_OK;
  return skf_transfer(self->engine, column, skf_col_range(self->parameters, index, 1));
}

skf_status skf_lend_block(skf_engine *engine, skf_memory memory, skf_matrix block, bool filled,
                          skf_matrix *lent) {
  *lent = block;
  if ((memory == SKF_DEVICE) == (block.memory == SKF_DEVICE)) return SKF_OK;
  return (filled ? skf_clone : skf_scratch_like)(engine->ctx, SKF_HOST, block, lent);
}
