#include "model/surrogate/mass.h"

#include <cblas.h>
#include <inttypes.h>
#include <lapacke.h>

#include "core/arguments.h"
#include "lstsq/algebra.h"

#define refuse_mass(ctx, ...) skf_fail(ctx, SKF_INVALID_ARGUMENT, "the mass matrix " __VA_ARGS__)

/* to = from M, for rows of `outputs` plain entries. */
static skf_status apply(const skf_mass *mass, skf_matrix from, skf_matrix to) {
  skf_engine *cpu = &mass->ctx->cpu;
  if (mass->dense.data) return SKF_RUN(cpu, multiply, 1, from, false, mass->dense, 0, to);
  if (!mass->sparse.engine) return SKF_RUN(cpu, rescale, NULL, from, mass->diagonal, NULL, to);
  return skf_sparse_multiply(&mass->sparse, false, skf_transposed(from), skf_transposed(to));
}

/* Works with D^-1/2 M D^-1/2, where D is the diagonal, on vectors of `outputs` entries. */
typedef struct {
  const skf_mass *mass;
  int size;
  double *gains, *spare;
  double *first, *second, *image;
} probe;

static skf_status apply_scaled(const probe *self, const double *from) {
  for (int i = 0; i < self->size; i++) self->spare[i] = self->gains[i] * from[i];
  SKF_TRY(apply(self->mass, skf_view(self->spare, 1, self->size, SKF_COLUMN_MAJOR, SKF_FLOAT64),
                skf_view(self->image, 1, self->size, SKF_COLUMN_MAJOR, SKF_FLOAT64)));
  for (int i = 0; i < self->size; i++) self->image[i] *= self->gains[i];
  return SKF_OK;
}

static skf_status check_symmetry(const probe *self, bool single) {
  SKF_TRY(apply_scaled(self, self->first));
  double one_way = cblas_ddot(self->size, self->second, 1, self->image, 1);
  double size = cblas_dnrm2(self->size, self->image, 1);
  SKF_TRY(apply_scaled(self, self->second));
  double other_way = cblas_ddot(self->size, self->first, 1, self->image, 1);
  if (!isfinite(size)) return refuse_mass(self->mass->ctx, "has an entry that is not finite");
  if (fabs(one_way - other_way) <= (single ? 1e-5 : 1e-8) * size) return SKF_OK;
  return refuse_mass(self->mass->ctx, "is not symmetric: both of its triangles are needed");
}

/* While every curvature is positive, conjugate gradients cannot shrink the residual's part along an
 * eigenvector whose eigenvalue is not. So convergence from a random start shows that there is none,
 * without a factorisation. A finite-element mass matrix takes a few dozen steps. */
static skf_status check_by_descent(const probe *self) {
  double *residual = self->first, *direction = self->second;
  cblas_dcopy(self->size, residual, 1, direction, 1);
  double square = cblas_ddot(self->size, residual, 1, residual, 1);
  int64_t most_steps = skf_min(20 * (int64_t)self->size + 100, 50000);
  for (int64_t step = 0; step < most_steps; step++) {
    SKF_TRY(apply_scaled(self, direction));
    double curvature = cblas_ddot(self->size, direction, 1, self->image, 1), before = square;
    if (!(curvature > 1e-14 * cblas_ddot(self->size, direction, 1, direction, 1)))
      return refuse_mass(self->mass->ctx, "is not positive definite");
    cblas_daxpy(self->size, -square / curvature, self->image, 1, residual, 1);
    square = cblas_ddot(self->size, residual, 1, residual, 1);
    if (square < 1e-16) return SKF_OK;
    cblas_dscal(self->size, square / before, direction, 1);
    cblas_daxpy(self->size, 1, residual, 1, direction, 1);
  }
  return refuse_mass(self->mass->ctx,
                     "is not positive definite, or is too nearly singular to tell");
}

static skf_status check_by_cholesky(const probe *self) {
  skf_context *ctx = self->mass->ctx;
  skf_matrix factor;
  bool factored = true;
  SKF_TRY(skf_scratch_like(ctx, SKF_HOST, self->mass->dense, &factor));
  SKF_TRY(SKF_RUN(&ctx->cpu, rescale, self->gains, self->mass->dense, self->gains, NULL, factor));
  SKF_TRY(SKF_RUN(&ctx->cpu, cholesky, factor, &factored));
  for (int i = 0; factored && i < self->size; i++) factored = skf_real_entry(factor, i, i) > 1e-7;
  return factored ? SKF_OK : refuse_mass(ctx, "is not positive definite");
}

static skf_status check_definite(const skf_mass *mass, bool single) {
  skf_context *ctx = mass->ctx;
  for (int64_t i = 0; i < mass->outputs; i++)
    if (!(mass->diagonal[i] > 0 && isfinite(mass->diagonal[i])))
      return refuse_mass(ctx, "is not positive definite: entry %" PRId64 " of its diagonal is %g",
                         i, mass->diagonal[i]);
  if (skf_mass_is_diagonal(mass)) return SKF_OK;
  skf_mark mark = skf_scratch_mark(ctx);
  skf_matrix room;
  SKF_TRY(skf_work_matrix(&ctx->cpu, mass->outputs, 5, SKF_FLOAT64, &room));
  SKF_TRY(SKF_RUN(&ctx->cpu, draw_normals, 0, 0, room));
  probe self = {mass,
                (int)mass->outputs,
                skf_address(room, 0, 0),
                skf_address(room, 0, 1),
                skf_address(room, 0, 2),
                skf_address(room, 0, 3),
                skf_address(room, 0, 4)};
  for (int i = 0; i < self.size; i++) self.gains[i] = 1 / sqrt(mass->diagonal[i]);
  SKF_TRY(check_symmetry(&self, single));
  SKF_TRY(mass->dense.data ? check_by_cholesky(&self) : check_by_descent(&self));
  skf_scratch_rewind(ctx, mark);
  return SKF_OK;
}

static skf_status check_form(const skf_mass *mass, int64_t rows, int64_t cols, skf_dtype dtype,
                             skf_memory memory) {
  if (skf_is_complex(dtype)) return refuse_mass(mass->ctx, "must be real");
  if (rows != mass->outputs || cols != rows)
    return refuse_mass(mass->ctx, "is %" PRId64 " x %" PRId64 ", but there are %" PRId64 " outputs",
                       rows, cols, mass->outputs);
  if (memory != SKF_DEVICE) return SKF_OK;
  return skf_choose_engine(mass->ctx, true, 0, 0, &(skf_engine *){NULL});
}

static skf_status open_dense(skf_mass *mass, const skf_matrix *given) {
  skf_context *ctx = mass->ctx;
  skf_matrix view;
  SKF_TRY(skf_read_view(ctx, "the mass matrix", given, &view));
  bool diagonal = view.cols == 1 && view.rows == mass->outputs;
  SKF_TRY(check_form(mass, view.rows, diagonal ? view.rows : view.cols, view.dtype, view.memory));
  SKF_TRY(skf_check_reachable(ctx, "the mass matrix", view));
  SKF_TRY(skf_on_host(ctx, view, &view));
  for (int64_t i = 0; i < view.rows; i++)
    mass->diagonal[i] = skf_real_entry(view, i, diagonal ? 0 : i);
  if (!diagonal) {
    SKF_TRY(skf_work_matrix(&ctx->cpu, view.rows, view.cols, SKF_FLOAT64, &mass->dense));
    SKF_TRY(skf_store(ctx, view, mass->dense));
  }
  return check_definite(mass, skf_is_single(view.dtype));
}

static skf_status open_sparse(skf_mass *mass, const skf_csr *given) {
  skf_csr view;
  SKF_TRY(skf_read_csr(mass->ctx, "the mass matrix", given, &view));
  SKF_TRY(check_form(mass, view.rows, view.cols, view.dtype, view.memory));
  SKF_TRY(skf_open_sparse(&mass->ctx->cpu, "the mass matrix", view, &mass->sparse));
  const skf_csr *m = &mass->sparse.csr;
  for (int64_t row = 0; row < m->rows; row++) {
    mass->diagonal[row] = 0;
    for (int64_t entry = skf_row_start(m, row); entry < skf_row_start(m, row + 1); entry++)
      if (skf_entry_column(m, entry) == row) mass->diagonal[row] = skf_entry_part(m, entry, 0);
  }
  return check_definite(mass, skf_is_single(view.dtype));
}

skf_status skf_open_mass(skf_context *ctx, const skf_surrogate_options *options,
                         const skf_runs *runs, skf_mass *mass) {
  *mass = (skf_mass){.ctx = ctx,
                     .outputs = runs->outputs,
                     .parts = runs->parts,
                     .given = options->mass || options->sparse_mass,
                     .scale = INFINITY};
  SKF_TRY(skf_constant_vector(ctx, mass->outputs, 1, &mass->diagonal));
  SKF_TRY(SKF_TAKE(ctx, mass->outputs, &mass->relative));
  /* An output of zeros has no scale of its own, and no say. */
  for (int64_t column = 0; column < runs->columns; column++)
    if (runs->scale[column] != 1) mass->scale = fmin(mass->scale, runs->scale[column]);
  if (isinf(mass->scale)) mass->scale = 1;
  for (int64_t output = 0; output < mass->outputs; output++)
    mass->relative[output] = mass->scale / runs->scale[output * mass->parts];
  if (options->mass && options->sparse_mass)
    return skf_fail(ctx, SKF_INVALID_ARGUMENT, "give mass or sparse_mass, but not both");
  if (options->mass) return open_dense(mass, options->mass);
  return options->sparse_mass ? open_sparse(mass, options->sparse_mass) : SKF_OK;
}

double skf_diagonal_square(const skf_mass *mass, const double *squares) {
  double sum = 0;
  for (int64_t column = 0; column < mass->outputs * mass->parts; column++) {
    double relative = mass->relative[column / mass->parts];
    sum += squares[column] * relative * relative * mass->diagonal[column / mass->parts];
  }
  return sum;
}

/* The real or the imaginary parts, all on one scale. */
static skf_status take_part(const skf_mass *mass, skf_matrix vectors, int64_t part, skf_matrix to) {
  vectors = skf_col_range(vectors, part, mass->outputs);
  vectors.ld *= mass->parts;
  return SKF_RUN(&mass->ctx->cpu, rescale, NULL, vectors, mass->relative, NULL, to);
}

skf_status skf_mass_squares(const skf_mass *mass, skf_matrix vectors, double *squares) {
  enum { ROWS = 64 };
  skf_mark mark = skf_scratch_mark(mass->ctx);
  skf_matrix plain, image;
  SKF_TRY(skf_work_matrix(&mass->ctx->cpu, ROWS, mass->outputs, SKF_FLOAT64, &plain));
  SKF_TRY(skf_scratch_like(mass->ctx, SKF_HOST, plain, &image));
  for (int64_t row = 0; row < vectors.rows; row++) squares[row] = 0;
  for (int64_t first = 0; first < vectors.rows; first += ROWS)
    for (int64_t part = 0; part < mass->parts; part++) {
      plain.rows = image.rows = skf_min(ROWS, vectors.rows - first);
      SKF_TRY(take_part(mass, skf_row_range(vectors, first, plain.rows), part, plain));
      SKF_TRY(apply(mass, plain, image));
      for (int64_t col = 0; col < plain.cols; col++) {
        const double *left = skf_address(plain, 0, col), *right = skf_address(image, 0, col);
        for (int64_t i = 0; i < plain.rows; i++) squares[first + i] += left[i] * right[i];
      }
    }
  skf_scratch_rewind(mass->ctx, mark);
  return SKF_OK;
}

/* With the vectors V = L Q, where Q has orthonormal rows, and Q M Q^T = C^T C: L C^T. Only the
 * small matrix is factored, and there are no more coordinates than vectors. */
static skf_status part_coordinates(const skf_mass *mass, skf_matrix vectors, int64_t part,
                                   skf_matrix to) {
  skf_context *ctx = mass->ctx;
  int rows = (int)vectors.rows, cols = (int)mass->outputs, rank = (int)to.cols;
  skf_mark mark = skf_scratch_mark(ctx);
  skf_matrix q, image, small;
  const int panel = 32, length = (int)skf_min((int64_t)panel * rows, INT32_MAX);
  double *reflections, *work;
  SKF_TRY(skf_scratch_doubles(ctx, length, &work));
  SKF_TRY(skf_work_matrix(&ctx->cpu, rows, cols, SKF_FLOAT64, &q));
  SKF_TRY(skf_work_matrix(&ctx->cpu, rank, cols, SKF_FLOAT64, &image));
  SKF_TRY(skf_work_matrix(&ctx->cpu, rank, rank, SKF_FLOAT64, &small));
  SKF_TRY(skf_scratch_doubles(ctx, rank, &reflections));
  SKF_TRY(take_part(mass, vectors, part, q));
  LAPACKE_dgelqf_work(LAPACK_COL_MAJOR, rows, cols, q.data, rows, reflections, work, length);
  SKF_TRY(skf_set_zero(&ctx->cpu, to));
  LAPACKE_dlacpy_work(LAPACK_COL_MAJOR, 'L', rows, rank, q.data, rows, to.data, (int)to.ld);
  LAPACKE_dorglq_work(LAPACK_COL_MAJOR, rank, cols, rank, q.data, rows, reflections, work, length);
  SKF_TRY(apply(mass, skf_row_range(q, 0, rank), image));
  cblas_dgemm(CblasColMajor, CblasNoTrans, CblasTrans, rank, rank, cols, 1, q.data, rows,
              image.data, rank, 0, small.data, rank);
  bool factored = true;
  SKF_TRY(SKF_RUN(&ctx->cpu, cholesky, small, &factored));
  if (!factored) return refuse_mass(ctx, "is too nearly singular");
  cblas_dtrmm(CblasColMajor, CblasRight, CblasUpper, CblasTrans, CblasNonUnit, rows, rank, 1,
              small.data, rank, to.data, (int)to.ld);
  skf_scratch_rewind(ctx, mark);
  return SKF_OK;
}

skf_status skf_mass_coordinates(const skf_mass *mass, skf_matrix vectors, skf_matrix *coordinates) {
  int64_t rank = skf_min(vectors.rows, mass->outputs);
  SKF_TRY(
      skf_work_matrix(&mass->ctx->cpu, vectors.rows, rank * mass->parts, SKF_FLOAT64, coordinates));
  for (int64_t part = 0; part < mass->parts; part++)
    SKF_TRY(part_coordinates(mass, vectors, part, skf_col_range(*coordinates, part * rank, rank)));
  return SKF_OK;
}
