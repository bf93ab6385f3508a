#include "jobs/sparse.h"

#include <string.h>

#include "lstsq/algebra.h"

/* The real form of W, with each of its rows as a padded column, in the engine's memory. */
static skf_status real_form(skf_engine *engine, skf_matrix w, skf_matrix *form) {
  int64_t parts = skf_parts(w.dtype);
  skf_matrix host;
  SKF_TRY(skf_on_host(engine->ctx, w, &w));
  SKF_TRY(skf_scratch_matrix(engine->ctx, SKF_HOST,
                             skf_round_up(skf_max(w.cols * parts, 1), SKF_BASIS_PADDING),
                             w.rows * parts, SKF_FLOAT64, &host));
  memset(host.data, 0, host.rows * host.cols * sizeof(double));
  for (int64_t i = 0; i < w.rows; i++)
    for (int64_t j = 0; j < w.cols; j++)
      for (int64_t part = 0; part < parts; part++) {
        double complex entry = part ? I * skf_get(w, i, j) : skf_get(w, i, j);
        memcpy(skf_address(host, j * parts, i * parts + part), &entry, parts * sizeof(double));
      }
  return skf_in_memory(engine->ctx, engine->ops->memory, host, form);
}

/* A product with W itself loses as many digits as the condition number has. */
skf_status skf_square_sparse_rows(skf_source *source, skf_basis basis, double condition,
                                  double *squares) {
  const double harmless_cancellation = 64;
  skf_engine *engine = source->engine;
  const skf_sparse_rows *rows = &skf_sparse_behind(source)->rows;
  skf_real_basis real = {.cancellation = fmax(condition, harmless_cancellation)};
  skf_matrix form, products;
  if (basis.w.data) {
    SKF_TRY(real_form(engine, basis.w, &form));
    real.w = form.data;
    real.length = form.rows;
    /* Forming W W^T must cost less than the products that it saves, which are ten times slower. */
    if (10 * (double)rows->a.entries > (double)form.cols * (double)form.cols) {
      SKF_TRY(skf_work_matrix(engine, form.cols, form.cols, SKF_FLOAT64, &products));
      SKF_TRY(SKF_RUN(engine, multiply, 1, form, true, form, 0, products));
      real.products = products.data;
    }
  }
  return SKF_SPARSE(engine, row_squares, rows, basis.scale, &real, squares);
}

skf_status skf_sketch_sparse_rows(const skf_sketcher *sketcher, skf_source *source,
                                  const double *scale, bool add, skf_matrix to) {
  skf_engine *engine = sketcher->engine;
  const skf_sparse_rows *rows = &skf_sparse_behind(source)->rows;
  if (!add) SKF_TRY(skf_clear_sketch(engine, to));
  if (!rows->a.rows) return SKF_OK;
  if (sketcher->sketch.kind == SKF_SKETCH_SAMPLE)
    return SKF_SPARSE(engine, add_picks, sketcher->picks, rows, scale, to);
  return SKF_SPARSE(engine, sparse_sketch, skf_signs_of(&sketcher->sketch, source->budget), rows,
                    scale, to);
}
