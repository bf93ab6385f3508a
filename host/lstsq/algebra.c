#include "lstsq/algebra.h"

#include <math.h>

#include "common/cpu_algebra.h"

skf_engine *skf_algebra_engine(skf_engine *rows_engine, int64_t n) {
  return n >= rows_engine->traits.algebra_columns ? rows_engine : &rows_engine->ctx->cpu;
}

skf_status skf_work_matrix(skf_engine *engine, int64_t rows, int64_t cols, skf_dtype dtype,
                           skf_matrix *m) {
  return skf_scratch_matrix(engine->ctx, engine->ops->memory, rows, cols, skf_work_dtype(dtype), m);
}

skf_status skf_constant_vector(skf_context *ctx, int64_t count, double value, double **vector) {
  SKF_TRY(skf_scratch_doubles(ctx, count, vector));
  for (int64_t i = 0; i < count; i++) (*vector)[i] = value;
  return SKF_OK;
}

void skf_add_squares(skf_matrix host, double *squares) {
  for (int64_t col = 0; col < host.cols; col++) {
    const double *numbers = skf_address(host, 0, col);
    double sum = 0;
    int64_t count = host.rows * skf_parts(host.dtype);
#pragma omp simd reduction(+ : sum) if (simd : count > 16)
    for (int64_t i = 0; i < count; i++) sum += numbers[i] * numbers[i];
    squares[col] += sum;
  }
}

double skf_column_length(skf_matrix host, int64_t col) {
  double squares = 0;
  skf_add_squares(skf_col_range(host, col, 1), &squares);
  return sqrt(squares);
}

skf_status skf_row_norms(skf_context *ctx, skf_matrix m, double *norms) {
  SKF_TRY(skf_on_host(ctx, m, &m));
  int shift = skf_is_complex(m.dtype);
  double *squares;
  SKF_TRY(skf_scratch_doubles(ctx, m.rows << shift, &squares));
  for (int64_t j = 0; j < m.cols; j++) {
    const double *column = skf_address(m, 0, j);
    for (int64_t i = 0; i < m.rows << shift; i++) squares[i] += column[i] * column[i];
  }
  for (int64_t i = 0; i < m.rows; i++)
    norms[i] = sqrt(shift ? squares[2 * i] + squares[2 * i + 1] : squares[i]);
  return SKF_OK;
}

skf_status skf_set_diagonal(skf_engine *engine, const double *diagonal, skf_matrix m) {
  skf_matrix zero = m;
  zero.data = NULL;
  return SKF_RUN(engine, rescale, NULL, zero, NULL, diagonal, m);
}

skf_status skf_set_identity(skf_engine *engine, double value, skf_matrix m) {
  skf_mark mark = skf_scratch_mark(engine->ctx);
  double *diagonal;
  SKF_TRY(skf_constant_vector(engine->ctx, skf_min(m.rows, m.cols), value, &diagonal));
  SKF_TRY(skf_set_diagonal(engine, diagonal, m));
  skf_scratch_rewind(engine->ctx, mark);
  return SKF_OK;
}

skf_status skf_read_diagonal(skf_context *ctx, skf_matrix m, double *diagonal) {
  skf_mark mark = skf_scratch_mark(ctx);
  skf_matrix entries = skf_row_range(m, 0, 1);
  entries.ld++;
  SKF_TRY(skf_on_host(ctx, entries, &entries));
  for (int64_t j = 0; j < m.cols; j++) diagonal[j] = creal(skf_get(entries, 0, j));
  skf_scratch_rewind(ctx, mark);
  return SKF_OK;
}

static skf_status reciprocals(skf_context *ctx, const double *values, int64_t count, double **out) {
  *out = NULL;
  if (!values) return SKF_OK;
  SKF_TRY(skf_scratch_doubles(ctx, count, out));
  for (int64_t i = 0; i < count; i++) (*out)[i] = 1 / values[i];
  return SKF_OK;
}

skf_status skf_divide(skf_engine *engine, const double *left, skf_matrix from, const double *right,
                      skf_matrix to) {
  skf_mark mark = skf_scratch_mark(engine->ctx);
  double *row_factors, *column_factors;
  SKF_TRY(reciprocals(engine->ctx, left, to.rows, &row_factors));
  SKF_TRY(reciprocals(engine->ctx, right, to.cols, &column_factors));
  SKF_TRY(SKF_RUN(engine, rescale, row_factors, from, column_factors, NULL, to));
  skf_scratch_rewind(engine->ctx, mark);
  return SKF_OK;
}

/* Between 1/2 and 1 in size, from SplitMix64's hash. */
static void write_irregular(skf_matrix column) {
  for (int64_t i = 0; i < column.rows; i++) {
    uint64_t bits = (uint64_t)(i + 1) * 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    double value = (double)(int64_t)bits * 0x1p-64;
    skf_set(column, i, 0, value + copysign(0.5, value));
  }
}

skf_status skf_set_irregular(skf_engine *engine, skf_matrix column) {
  skf_mark mark = skf_scratch_mark(engine->ctx);
  skf_matrix host;
  SKF_TRY(skf_scratch_like(engine->ctx, SKF_HOST, column, &host));
  write_irregular(host);
  SKF_TRY(skf_copy(engine->ctx, host, column));
  skf_scratch_rewind(engine->ctx, mark);
  return SKF_OK;
}

static skf_status apply(skf_engine *engine, skf_matrix m, bool inverse, bool adjoint,
                        skf_matrix from, skf_matrix to) {
  if (!inverse) return SKF_RUN(engine, multiply, 1, m, adjoint, from, 0, to);
  SKF_TRY(SKF_RUN(engine, copy, from, to));
  return SKF_RUN(engine, triangular, adjoint ? SKF_TRIANGLE_SOLVE_ADJOINT : SKF_TRIANGLE_SOLVE, 1,
                 m, to);
}

/* The vectors are not normalised on the way, so that a GPU is waited for only once. */
skf_status skf_power_steps(skf_engine *engine, skf_matrix m, skf_norm_kind kind, int products,
                           double *norm) {
  skf_mark mark = skf_scratch_mark(engine->ctx);
  skf_matrix pair;
  double lengths[2]; /* of the last vector, and of the one before */
  SKF_TRY(skf_work_matrix(engine, m.rows, 2, m.dtype, &pair));
  if (engine == &engine->ctx->cpu && kind != SKF_OF_MATRIX) {
    write_irregular(pair);
    for (int left = products - 1; left >= 0; left--) {
      skf_cpu_triangle_on_vector(&m, kind == SKF_OF_INVERSE, left % 2, pair.data);
      if (left < 2) lengths[left] = skf_column_length(pair, 0);
    }
  } else {
    SKF_TRY(skf_set_irregular(engine, skf_col_range(pair, 0, 1)));
    for (int i = 0; i < products; i++)
      SKF_TRY(apply(engine, m, kind == SKF_OF_INVERSE, i % 2 == 0, skf_col_range(pair, i % 2, 1),
                    skf_col_range(pair, 1 - i % 2, 1)));
    SKF_TRY(SKF_RUN(engine, column_norms, pair, lengths));
  }
  skf_scratch_rewind(engine->ctx, mark);
  *norm = isfinite(lengths[0]) ? skf_relative(lengths[0], lengths[1]) : INFINITY;
  return SKF_OK;
}

skf_status skf_estimate_norm(skf_engine *engine, skf_matrix m, double *norm) {
  SKF_TRY(skf_power_steps(engine, m, SKF_OF_MATRIX, SKF_ROUGH_PRODUCTS, norm));
  skf_raise(norm, 1);
  return SKF_OK;
}

skf_status skf_estimate_inverse_norm(skf_engine *engine, skf_matrix r, double *norm) {
  SKF_TRY(skf_power_steps(engine, r, SKF_OF_INVERSE, SKF_ROUGH_PRODUCTS, norm));
  skf_raise(norm, 1);
  return SKF_OK;
}

skf_status skf_reflect_stacked(skf_engine *engine, skf_matrix stack) {
  if (engine != &engine->ctx->cpu) return SKF_RUN(engine, householder, stack, stack.rows / 2);
  return skf_cpu_reflect_stacked(engine->state, stack);
}
