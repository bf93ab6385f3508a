/* How well the samples see the space, and the moments of a fit whose basis is not orthonormal. */
#include <cblas.h>
#include <lapacke.h>

#include "common/determined.h"
#include "lstsq/algebra.h"
#include "model/surrogate/study.h"

/* The largest eigenvalue of B^T B for a host matrix, by Lanczos steps. Random designs have crowded
 * extreme eigenvalues, among which the power method would crawl. */
static skf_status largest_square(skf_context *ctx, skf_matrix b, double *largest) {
  enum { MOST_STEPS = 24 };
  int n = (int)b.cols, steps = 0;
  double diagonal[MOST_STEPS], beside[MOST_STEPS];
  skf_matrix vectors, image;
  SKF_TRY(skf_work_matrix(&ctx->cpu, n, 2, SKF_FLOAT64, &vectors));
  SKF_TRY(skf_work_matrix(&ctx->cpu, b.rows, 1, SKF_FLOAT64, &image));
  SKF_TRY(SKF_RUN(&ctx->cpu, draw_normals, 0, 0, vectors));
  double length = cblas_dnrm2(n, vectors.data, 1), lag = 0;
  do {
    skf_matrix now = skf_col_range(vectors, steps % 2, 1);
    skf_matrix next = skf_col_range(vectors, 1 - steps % 2, 1);
    cblas_dscal(n, 1 / length, now.data, 1);
    SKF_TRY(SKF_RUN(&ctx->cpu, multiply, 1, b, false, now, 0, image));
    SKF_TRY(SKF_RUN(&ctx->cpu, multiply, 1, b, true, image, -lag, next));
    diagonal[steps] = cblas_ddot(n, now.data, 1, next.data, 1);
    cblas_daxpy(n, -diagonal[steps], now.data, 1, next.data, 1);
    beside[steps] = lag = length = cblas_dnrm2(n, next.data, 1);
  } while (++steps < MOST_STEPS && length > 1e-10 * diagonal[0] && isfinite(length));
  bool found = isfinite(length) && !LAPACKE_dsterf_work(steps, diagonal, beside);
  *largest = found ? diagonal[steps - 1] : INFINITY;
  return SKF_OK;
}

/* `forward` is the samples' R in an orthonormal basis, and `backward` its inverse. */
static skf_status record_spectrum(skf_context *ctx, skf_matrix forward, skf_matrix backward,
                                  bool singular, skf_trial *trial) {
  double largest, inverse = INFINITY;
  SKF_TRY(largest_square(ctx, forward, &largest));
  if (!singular) SKF_TRY(largest_square(ctx, backward, &inverse));
  trial->stability = fmin(trial->stability, 1 / inverse);
  trial->distortion = fmax(trial->distortion, fmax(largest - 1, 1 - 1 / inverse));
  return SKF_OK;
}

/* With gradients, a term's norm includes its damped derivatives. */
static skf_status measure_under_laws(skf_context *ctx, const skf_system *system,
                                     const skf_terms *terms, const skf_basis_solution *solution,
                                     skf_trial *trial) {
  skf_matrix forward = solution->r, backward;
  SKF_TRY(skf_on_host(ctx, solution->inverse, &backward));
  if (system->gradient_slabs) {
    double *norms;
    SKF_TRY(SKF_TAKE(ctx, terms->count, &norms));
    for (int32_t term = 0; term < terms->count; term++) {
      double square = 1;
      for (int32_t at = terms->starts[term]; at < terms->starts[term + 1]; at++) {
        int32_t entry = terms->factors[at], input = terms->input_of[entry];
        if (system->has_gradient[input])
          square +=
              skf_gradient_energy(&terms->space.inputs[input], skf_factor_index(terms, entry));
      }
      norms[term] = sqrt(square);
    }
    SKF_TRY(skf_clone(ctx, SKF_HOST, forward, &forward));
    SKF_TRY(skf_clone(ctx, SKF_HOST, backward, &backward));
    SKF_TRY(skf_divide(&ctx->cpu, NULL, forward, norms, forward));
    SKF_TRY(SKF_RUN(&ctx->cpu, rescale, norms, backward, NULL, NULL, backward));
  }
  return record_spectrum(ctx, forward, backward, solution->rank < terms->count, trial);
}

/* The host matrix r times another solution's inverse. */
static skf_status in_basis_of(skf_context *ctx, skf_matrix r, const skf_basis_solution *other,
                              skf_matrix *product) {
  SKF_TRY(skf_clone(ctx, SKF_HOST, other->inverse, product));
  return SKF_RUN(&ctx->cpu, triangular, SKF_TRIANGLE_MULTIPLY, 1, r, *product);
}

/* The first slab's factors are the roots of weights that add up to 1. The first read finds the
 * means, so that nothing cancels in the second. */
static skf_status measure_moments(const skf_study *study, const skf_system *system,
                                  const skf_basis_source *source, skf_matrix x, skf_trial *trial) {
  skf_context *ctx = study->ctx;
  skf_engine *engine = study->engine;
  int64_t rows = source->slabs->points.rows;
  int64_t height = skf_points_at_once(engine, source->buffer.rows, x.cols);
  skf_matrix means, host_means;
  double *squares;
  SKF_TRY(skf_work_matrix(engine, 1, x.cols, SKF_FLOAT64, &means));
  SKF_TRY(skf_set_zero(engine, means));
  SKF_TRY(SKF_TAKE(ctx, height, &squares));
  for (int read = 0; read < 2; read++)
    for (int64_t first = 0; first < rows; first += height) {
      skf_mark mark = skf_scratch_mark(ctx);
      int64_t count = skf_min(height, rows - first);
      skf_matrix block = skf_row_range(source->buffer, 0, count), values;
      skf_matrix roots = skf_row_range(source->slabs->factors, first, count);
      SKF_TRY(skf_work_matrix(engine, count, x.cols, SKF_FLOAT64, &values));
      SKF_TRY(skf_generate_rows(source, 0, first, block));
      SKF_TRY(SKF_RUN(engine, multiply, 1, block, false, x, 0, values));
      if (read == 0) {
        SKF_TRY(SKF_RUN(engine, multiply, 1, roots, true, values, 1, means));
      } else {
        SKF_TRY(SKF_RUN(engine, multiply, -1, roots, false, means, 1, values));
        SKF_TRY(skf_on_host(ctx, values, &values));
        for (int64_t col = 0; col < x.cols; col++)
          trial->variances[system->column_of[col]] += pow(skf_column_length(values, col), 2);
        if (!skf_mass_is_diagonal(&study->mass)) {
          SKF_TRY(skf_mass_squares(&study->mass, values, squares));
          for (int64_t i = 0; i < count; i++) trial->whole_variance += squares[i];
        }
      }
      skf_scratch_rewind(ctx, mark);
    }
  SKF_TRY(skf_on_host(ctx, means, &host_means));
  for (int64_t col = 0; col < x.cols; col++)
    trial->means[system->column_of[col]] = skf_real_entry(host_means, 0, col);
  return SKF_OK;
}

static double frobenius_norm(skf_matrix host) {
  double norm = 0;
  for (int64_t j = 0; j < host.cols; j++) norm = hypot(norm, skf_column_length(host, j));
  return norm;
}

/* Clears *determined unless the pool keeps every dependency that the terms have on the samples.
 * Equal ranks do not show that. */
static skf_status check_dependencies(skf_context *ctx, const skf_basis_solution *solution,
                                     const skf_basis_solution *pool, bool *determined) {
  int64_t n = pool->r.cols;
  skf_matrix scaled, inside, outside;
  double *lengths;
  SKF_TRY(SKF_TAKE(ctx, n, &lengths));
  for (int64_t j = 0; j < n; j++) {
    lengths[j] = skf_column_length(solution->r, j);
    if (lengths[j] > 0) continue;
    lengths[j] = 1;
    *determined &= skf_column_length(pool->r, j) == 0;
  }
  if (!*determined || !solution->null.cols) return SKF_OK;
  SKF_TRY(skf_scratch_like(ctx, SKF_HOST, pool->r, &scaled));
  SKF_TRY(skf_divide(&ctx->cpu, NULL, pool->r, lengths, scaled));
  SKF_TRY(skf_work_matrix(&ctx->cpu, n, solution->null.cols, SKF_FLOAT64, &outside));
  SKF_TRY(SKF_RUN(&ctx->cpu, multiply, 1, scaled, false, solution->null, 0, outside));
  SKF_TRY(in_basis_of(ctx, pool->r, solution, &inside));
  double size = frobenius_norm(scaled);
  *determined =
      size == 0 || skf_is_determined(SKF_FLOAT64, solution->norm, frobenius_norm(inside) / size,
                                     frobenius_norm(outside) / size);
  return SKF_OK;
}

static skf_status measure_on_pool(const skf_study *study, const skf_system *system,
                                  const skf_terms *terms, const skf_basis_solution *solution,
                                  skf_trial *trial, bool *determined) {
  skf_context *ctx = study->ctx;
  skf_slab_rows slab;
  skf_basis_source source;
  skf_basis_solution pool;
  skf_matrix forward, backward;
  SKF_TRY(skf_pool_rows(study->engine, study->pool, &slab));
  SKF_TRY(skf_open_basis_source(study->engine, terms, &slab, 1, &source));
  SKF_TRY(skf_solve_basis(&source, &pool));
  *determined = solution->rank >= pool.rank;
  if (*determined && solution->rank < terms->count) {
    skf_mark mark = skf_scratch_mark(ctx);
    SKF_TRY(check_dependencies(ctx, solution, &pool, determined));
    skf_scratch_rewind(ctx, mark);
  }
  SKF_TRY(measure_moments(study, system, &source, solution->x, trial));
  if (study->runs.given.equation_count) return SKF_OK;
  SKF_TRY(in_basis_of(ctx, solution->r, &pool, &forward));
  SKF_TRY(in_basis_of(ctx, pool.r, solution, &backward));
  return record_spectrum(ctx, forward, backward, !*determined, trial);
}

skf_status skf_measure_trial(const skf_study *study, const skf_system *system,
                             const skf_basis_source *source, const skf_basis_solution *solution,
                             skf_trial *trial, bool *determined) {
  const skf_terms *terms = source->terms;
  *determined = true;
  if (study->pool.data) return measure_on_pool(study, system, terms, solution, trial, determined);
  if (!skf_is_orthonormal(study, terms))
    return measure_moments(study, system, source, solution->x, trial);
  *determined = solution->rank == terms->count;
  if (study->runs.given.equation_count) return SKF_OK;
  return measure_under_laws(study->ctx, system, terms, solution, trial);
}
