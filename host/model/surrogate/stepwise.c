#include "model/surrogate/stepwise.h"

#include <cblas.h>
#include <lapacke.h>
#include <string.h>

#include "common/blas_threads.h"
#include "lstsq/algebra.h"
#include "model/basis/terms.h"

enum { PARALLEL_FROM = 1 << 16 };

/* A column depends on the chosen ones if they leave less than this share of its square. */
static const double dependence = 1e-9;

static double *column_of(skf_matrix m, int64_t col) { return (double *)m.data + col * m.ld; }

static void measure_columns(const skf_stepwise *self) {
  skf_matrix a = self->a;
#pragma omp parallel for if (a.rows * a.cols >= PARALLEL_FROM)
  for (int64_t j = 0; j < a.cols; j++)
    for (int64_t p = 0; p < self->masks.cols; p++) {
      const double *column = column_of(a, j), *mask = column_of(self->masks, p);
      double square = 0;
#pragma omp simd reduction(+ : square)
      for (int64_t i = 0; i < a.rows; i++) square += mask[i] * column[i] * column[i];
      self->paths[p].lengths[j] = self->paths[p].left[j] = square;
    }
}

skf_status skf_open_stepwise(skf_context *ctx, skf_matrix a, skf_matrix b, skf_matrix masks,
                             int64_t most, skf_stepwise *self) {
  skf_engine *cpu = &ctx->cpu;
  *self = (skf_stepwise){.ctx = ctx, .a = a, .masks = masks};
  SKF_TRY(SKF_TAKE(ctx, masks.cols, &self->paths));
  SKF_TRY(skf_work_matrix(cpu, a.rows, masks.cols, SKF_FLOAT64, &self->directions));
  SKF_TRY(skf_work_matrix(cpu, a.rows, masks.cols, SKF_FLOAT64, &self->masked));
  SKF_TRY(skf_work_matrix(cpu, b.cols, masks.cols, SKF_FLOAT64, &self->amounts));
  SKF_TRY(skf_work_matrix(cpu, a.cols, masks.cols, SKF_FLOAT64, &self->images));
  SKF_TRY(skf_work_matrix(cpu, a.cols, 1, SKF_FLOAT64, &self->room));
  for (int64_t p = 0; p < masks.cols; p++) {
    skf_path *path = &self->paths[p];
    path->count = 0;
    SKF_TRY(SKF_TAKE(ctx, most, &path->chosen));
    SKF_TRY(SKF_TAKE(ctx, most * (most + 1) / 2, &path->triangle));
    SKF_TRY(SKF_TAKE(ctx, a.cols, &path->lengths));
    SKF_TRY(SKF_TAKE(ctx, a.cols, &path->left));
    SKF_TRY(skf_work_matrix(cpu, a.cols, b.cols, SKF_FLOAT64, &path->correlations));
    skf_mark mark = skf_scratch_mark(ctx);
    skf_matrix own;
    SKF_TRY(skf_scratch_like(ctx, SKF_HOST, b, &own));
    SKF_TRY(SKF_RUN(cpu, rescale, column_of(masks, p), b, NULL, NULL, own));
    SKF_TRY(SKF_RUN(cpu, multiply, 1, a, true, own, 0, path->correlations));
    skf_scratch_rewind(ctx, mark);
  }
  measure_columns(self);
  return SKF_OK;
}

static bool is_free(const skf_path *path, int64_t col) {
  return path->left[col] > dependence * path->lengths[col];
}

/* -1 if none is free. Among columns that the rows cannot tell apart, the first wins. */
static int64_t best_column(const skf_path *path, double *squares) {
  const double tie = 1 + 1e-9;
  skf_matrix c = path->correlations;
  memset(squares, 0, c.rows * sizeof *squares);
  for (int64_t k = 0; k < c.cols; k++)
    for (int64_t j = 0; j < c.rows; j++) squares[j] += column_of(c, k)[j] * column_of(c, k)[j];
  int64_t best = -1;
  double bar = -1;
  for (int64_t j = 0; j < c.rows; j++) {
    if (!(squares[j] > bar * path->left[j]) || !is_free(path, j)) continue;
    bar = tie * squares[j] / path->left[j];
    best = j;
  }
  return best;
}

/* Sets the path's masked vector from its direction, and gives that one's length. */
static double apply_mask(const skf_stepwise *self, int64_t p) {
  const double *mask = column_of(self->masks, p), *from = column_of(self->directions, p);
  double *to = column_of(self->masked, p);
  for (int64_t i = 0; i < self->a.rows; i++) to[i] = mask[i] * from[i];
  return sqrt(cblas_ddot((int)self->a.rows, to, 1, to, 1));
}

/* Q is not stored, but stands as the chosen columns times the inverse of R. */
static void project_out(const skf_stepwise *self, int64_t p, double *shares) {
  const skf_path *path = &self->paths[p];
  int rows = (int)self->a.rows, count = (int)path->count;
  double *x = self->room.data;
  for (int i = 0; i < count; i++)
    x[i] = cblas_ddot(rows, column_of(self->a, path->chosen[i]), 1, column_of(self->masked, p), 1);
  cblas_dtpsv(CblasColMajor, CblasUpper, CblasTrans, CblasNonUnit, count, path->triangle, x, 1);
  cblas_daxpy(count, 1, x, 1, shares, 1);
  cblas_dtpsv(CblasColMajor, CblasUpper, CblasNoTrans, CblasNonUnit, count, path->triangle, x, 1);
  for (int i = 0; i < count; i++)
    cblas_daxpy(rows, -x[i], column_of(self->a, path->chosen[i]), 1, column_of(self->directions, p),
                1);
}

/* Projects again if most of the column cancelled. Returns false if all of it did. */
static bool add_column(const skf_stepwise *self, int64_t p, int64_t col) {
  SKF_BLAS_THREADS_FOR(SKF_STREAMED_WORK * self->a.rows);
  skf_path *path = &self->paths[p];
  int rows = (int)self->a.rows;
  double *shares = path->triangle + path->count * (path->count + 1) / 2;
  memset(shares, 0, path->count * sizeof *shares);
  cblas_dcopy(rows, column_of(self->a, col), 1, column_of(self->directions, p), 1);
  double length = apply_mask(self, p), before = INFINITY;
  for (int round = 0; round < 3 && length < before / 2; round++) {
    before = length;
    project_out(self, p, shares);
    length = apply_mask(self, p);
  }
  path->left[col] = 0;
  if (!(length * length > dependence * path->lengths[col])) return false;
  shares[path->count] = length;
  path->chosen[path->count++] = col;
  cblas_dscal(rows, 1 / length, column_of(self->directions, p), 1);
  cblas_dscal(rows, 1 / length, column_of(self->masked, p), 1);
  for (int64_t k = 0; k < self->amounts.rows; k++)
    column_of(self->amounts, p)[k] = column_of(path->correlations, k)[col] / length;
  return true;
}

skf_status skf_step_forward(skf_stepwise *self, int64_t forced) {
  SKF_TRY(skf_poll(self->ctx));
  for (int64_t p = 0; p < self->masks.cols; p++) {
    int64_t col = forced >= 0 ? forced : best_column(&self->paths[p], self->room.data);
    while (col >= 0 && !add_column(self, p, col))
      col = best_column(&self->paths[p], self->room.data);
    if (col >= 0) continue;
    SKF_TRY(skf_set_zero(&self->ctx->cpu, skf_col_range(self->amounts, p, 1)));
    SKF_TRY(skf_set_zero(&self->ctx->cpu, skf_col_range(self->masked, p, 1)));
    SKF_TRY(skf_set_zero(&self->ctx->cpu, skf_col_range(self->directions, p, 1)));
  }
  SKF_TRY(SKF_RUN(&self->ctx->cpu, multiply, 1, self->a, true, self->masked, 0, self->images));
  SKF_BLAS_THREADS_FOR(SKF_STREAMED_WORK * self->a.cols * self->amounts.rows);
  for (int64_t p = 0; p < self->masks.cols; p++) {
    const double *image = column_of(self->images, p);
    skf_matrix c = self->paths[p].correlations;
    cblas_dger(CblasColMajor, (int)c.rows, (int)c.cols, -1, image, 1, column_of(self->amounts, p),
               1, c.data, (int)c.ld);
    for (int64_t j = 0; j < c.rows; j++) self->paths[p].left[j] -= image[j] * image[j];
  }
  return SKF_OK;
}

static double square_of(skf_matrix m, int64_t col) {
  return cblas_ddot((int)m.rows, column_of(m, col), 1, column_of(m, col), 1);
}

/* Each column of `both` is that of R^-T above the coefficients. Without the term, the squared
 * residual grows by the square of the latter over that of the former. */
static skf_status open_elimination(skf_context *ctx, const skf_path *path, skf_matrix amounts,
                                   skf_matrix *both) {
  int count = (int)amounts.cols;
  skf_matrix r;
  SKF_TRY(skf_work_matrix(&ctx->cpu, count + amounts.rows, count, SKF_FLOAT64, both));
  SKF_TRY(skf_work_matrix(&ctx->cpu, count, count, SKF_FLOAT64, &r));
  LAPACKE_dtpttr_work(LAPACK_COL_MAJOR, 'U', count, path->triangle, r.data, (int)r.ld);
  SKF_TRY(skf_set_identity(&ctx->cpu, 1, skf_row_range(*both, 0, count)));
  SKF_TRY(skf_copy(ctx, amounts, skf_row_range(*both, count, amounts.rows)));
  cblas_dtrsm(CblasColMajor, CblasRight, CblasUpper, CblasTrans, CblasNonUnit, (int)both->rows,
              count, 1, r.data, (int)r.ld, both->data, (int)both->ld);
  return SKF_OK;
}

skf_status skf_step_back(skf_context *ctx, const skf_path *path, skf_matrix amounts, int64_t fixed,
                         int64_t most, double negligible, bool *keep) {
  int count = (int)amounts.cols;
  if (!count) return SKF_OK;
  SKF_BLAS_THREADS_FOR(SKF_STREAMED_WORK * (count + amounts.rows) * count);
  skf_matrix both;
  double *shares, *removed;
  SKF_TRY(open_elimination(ctx, path, amounts, &both));
  SKF_TRY(SKF_TAKE(ctx, count, &shares));
  SKF_TRY(SKF_TAKE(ctx, both.rows, &removed));
  skf_matrix inverse = skf_row_range(both, 0, count), x = skf_row_range(both, count, amounts.rows);
  for (int i = 0; i < count; i++) keep[path->chosen[i]] = true;
  for (int64_t kept = count;; kept--) {
    int weakest = -1;
    double least = INFINITY;
    for (int i = 0; i < count; i++) {
      if (!keep[path->chosen[i]] || path->chosen[i] == fixed) continue;
      double loss = square_of(x, i) / square_of(inverse, i);
      if (loss < least) weakest = i;
      least = fmin(least, loss);
    }
    if (weakest < 0 || (kept <= most && least > negligible)) return SKF_OK;
    SKF_TRY(skf_poll(ctx));
    keep[path->chosen[weakest]] = false;
    cblas_dcopy((int)both.rows, column_of(both, weakest), 1, removed, 1);
    cblas_dgemv(CblasColMajor, CblasTrans, count, count, 1 / square_of(inverse, weakest), both.data,
                (int)both.ld, removed, 1, 0, memset(shares, 0, count * sizeof *shares), 1);
    cblas_dger(CblasColMajor, (int)both.rows, count, -1, removed, 1, shares, 1, both.data,
               (int)both.ld);
  }
}
