#include "jobs/sparse.h"

#include <string.h>

#include "lstsq/algebra.h"

/* The real form of W, with each of its rows as a padded column, in the engine's memory. */
static skf_status real_form(skf_engine *engine, skf_matrix w, bool upper, skf_matrix *form) {
  int64_t parts = skf_parts(w.dtype);
  skf_matrix host;
  SKF_TRY(skf_on_host(engine->ctx, w, &w));
  SKF_TRY(skf_scratch_matrix(engine->ctx, SKF_HOST,
                             skf_round_up(skf_max(w.cols * parts, 1), SKF_BASIS_PADDING),
                             w.rows * parts, SKF_FLOAT64, &host));
  memset(host.data, 0, host.rows * host.cols * sizeof(double));
  const int64_t band = 16; /* rows at a time, so that both matrices stay in the cache */
  for (int64_t first = 0; first < w.rows; first += band)
    for (int64_t j = upper ? first : 0; j < w.cols; j++)
      for (int64_t i = first; i < skf_min(first + band, w.rows); i++) {
        const double *entry = (const double *)w.data + (i + j * w.ld) * parts;
        double *out = (double *)host.data + (j + i * host.ld) * parts;
        out[0] = entry[0];
        if (parts == 1) continue;
        out[1] = entry[1];
        out[host.ld] = -entry[1];
        out[host.ld + 1] = entry[0];
      }
  return skf_in_memory(engine->ctx, engine->ops->memory, host, form);
}

/* The upper triangle of form^T form, in panels. With `lower`, the form is zero above its diagonal.
 */
static skf_status form_products(skf_engine *engine, skf_matrix form, bool lower,
                                skf_matrix *products) {
  const int64_t panel = 128; /* even, so that it never parts a complex column */
  SKF_TRY(skf_work_matrix(engine, form.cols, form.cols, SKF_FLOAT64, products));
  for (int64_t first = 0; first < form.cols; first += panel) {
    int64_t count = skf_min(panel, form.cols - first), top = lower ? first : 0;
    skf_matrix used = skf_part(form, top, 0, form.rows - top, first + count);
    SKF_TRY(SKF_RUN(engine, multiply, 1, used, true, skf_col_range(used, first, count), 0,
                    skf_part(*products, 0, first, first + count, count)));
  }
  return SKF_OK;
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
    SKF_TRY(real_form(engine, basis.w, basis.upper, &form));
    real.w = form.data;
    real.length = form.rows;
    /* Forming W W^T must cost less than the products that it saves, which are ten times slower. */
    double saved = 10 * (double)rows->a.entries * (double)skf_parts(rows->a.dtype);
    if (saved > (double)form.cols * (double)form.cols / (basis.upper ? 6 : 2)) {
      SKF_TRY(form_products(engine, form, basis.upper, &products));
      real.products = products.data;
    }
  }
  return SKF_SPARSE(engine, row_squares, rows, basis.scale, &real, squares);
}

skf_status skf_sketch_sparse_rows(const skf_sketcher *sketcher, skf_source *source,
                                  const double *scale, bool add, skf_matrix to) {
  skf_engine *engine = sketcher->engine;
  const skf_sparse_rows *rows = &skf_sparse_behind(source)->rows;
  if (!add) SKF_TRY(skf_clear_sketch(engine, to.layout == SKF_ROW_MAJOR ? skf_transposed(to) : to));
  if (!rows->a.rows) return SKF_OK;
  if (sketcher->sketch.kind == SKF_SKETCH_SAMPLE)
    return SKF_SPARSE(engine, add_picks, sketcher->picks, rows, scale, to);
  return SKF_SPARSE(engine, sparse_sketch, skf_signs_of(&sketcher->sketch, source->budget), rows,
                    scale, to);
}
