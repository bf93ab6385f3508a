#include "model/surrogate/folds.h"

#include <inttypes.h>
#include <string.h>

#include "lstsq/algebra.h"

static skf_status generate_matrix(skf_engine *engine, const skf_system *system,
                                  const skf_terms *terms, skf_matrix *a) {
  skf_basis_source source;
  SKF_TRY(skf_open_basis_source(engine, terms, system->slabs, system->slab_count, &source));
  if (source.source.rows > SKF_MOST_STORED_ENTRIES / terms->count)
    return skf_fail(engine->ctx, SKF_INVALID_ARGUMENT,
                    "a sparse fit stores its design matrix, and %" PRId64 " rows times %d terms is "
                    "past the limit of 2^28 entries: lower the degree, or use the hyperbolic set",
                    source.source.rows, terms->count);
  SKF_TRY(skf_work_matrix(engine, source.source.rows, terms->count, SKF_FLOAT64, a));
  for (int64_t slab = 0, first = 0; slab < system->slab_count; slab++) {
    int64_t rows = system->slabs[slab].points.rows;
    SKF_TRY(skf_generate_rows(&source, slab, 0, skf_row_range(*a, first, rows)));
    first += rows;
  }
  return skf_on_host(engine->ctx, *a, a);
}

static skf_status gather_targets(const skf_study *study, const skf_system *system, int64_t rows,
                                 skf_matrix *b) {
  SKF_TRY(skf_work_matrix(&study->ctx->cpu, rows, system->columns, SKF_FLOAT64, b));
  for (int64_t slab = 0, first = 0; slab < system->slab_count; slab++) {
    skf_matrix part = system->host_targets[slab];
    SKF_TRY(skf_copy(study->ctx, part, skf_row_range(*b, first, part.rows)));
    first += part.rows;
  }
  if (study->mass.given) return skf_mass_coordinates(&study->mass, *b, b);
  if (b->cols <= rows) return SKF_OK;
  skf_mass plain = {.ctx = study->ctx, .outputs = b->cols, .parts = 1};
  return skf_mass_coordinates(&plain, *b, b); /* the same norms, in fewer columns */
}

/* Even, and out of step with any grid. */
static int fold_of(int64_t row) {
  return (int)(((uint64_t)row * 0x9e3779b97f4a7c15 >> 32) * SKF_FOLDS >> 32);
}

/* Replaces one slab's rows of [a b] by a triangle for each fold, from row `to` on. */
static skf_status reduce_slab(skf_context *ctx, const skf_folds *self, int64_t first, int64_t rows,
                              int64_t to) {
  int64_t n = self->a.cols, width = n + self->b.cols, counts[SKF_FOLDS] = {0};
  skf_mark mark = skf_scratch_mark(ctx);
  skf_matrix triangles, packed;
  int64_t *members;
  for (int64_t row = 0; row < rows; row++) counts[fold_of(row)]++;
  SKF_TRY(skf_work_matrix(&ctx->cpu, SKF_FOLDS * width, width, SKF_FLOAT64, &triangles));
  for (int fold = 0; fold < SKF_FOLDS; fold++) {
    skf_mark own = skf_scratch_mark(ctx);
    SKF_TRY(skf_work_matrix(&ctx->cpu, counts[fold], width, SKF_FLOAT64, &packed));
    SKF_TRY(SKF_TAKE(ctx, counts[fold], &members));
    for (int64_t row = 0, count = 0; row < rows; row++)
      if (fold_of(row) == fold) members[count++] = first + row;
#pragma omp parallel for if (packed.rows * width > SKF_PARALLEL_ENTRIES)
    for (int64_t j = 0; j < width; j++) {
      const double *from = j < n ? skf_address(self->a, 0, j) : skf_address(self->b, 0, j - n);
      double *column = skf_address(packed, 0, j);
      for (int64_t i = 0; i < packed.rows; i++) column[i] = from[members[i]];
    }
    SKF_TRY(SKF_RUN(&ctx->cpu, householder, packed, width));
    SKF_TRY(skf_copy(ctx, skf_row_range(packed, 0, width),
                     skf_row_range(triangles, fold * width, width)));
    skf_scratch_rewind(ctx, own);
  }
  SKF_TRY(
      skf_copy(ctx, skf_col_range(triangles, 0, n), skf_row_range(self->a, to, triangles.rows)));
  SKF_TRY(skf_copy(ctx, skf_col_range(triangles, n, self->b.cols),
                   skf_row_range(self->b, to, triangles.rows)));
  skf_scratch_rewind(ctx, mark);
  return SKF_OK;
}

static void move_rows(skf_matrix m, int64_t first, int64_t rows, int64_t to) {
  for (int64_t j = 0; j < m.cols; j++)
    memmove(skf_address(m, to, j), skf_address(m, first, j), rows * sizeof(double));
}

/* A point's value and derivatives are held out together, and equations never. */
skf_status skf_open_folds(const skf_study *study, const skf_system *system, const skf_terms *terms,
                          skf_folds *self) {
  skf_context *ctx = study->ctx;
  SKF_TRY(generate_matrix(study->engine, system, terms, &self->a));
  SKF_TRY(gather_targets(study, system, self->a.rows, &self->b));
  SKF_TRY(skf_work_matrix(&ctx->cpu, self->a.rows, SKF_FOLDS + 1, SKF_FLOAT64, &self->masks));
  int64_t width = self->a.cols + self->b.cols, first = 0, done = 0;
  for (int64_t slab = 0; slab < system->slab_count; slab++) {
    int64_t rows = system->slabs[slab].points.rows;
    bool reducing = rows >= 2 * width * SKF_FOLDS;
    int64_t kept = reducing ? SKF_FOLDS * width : rows;
    if (reducing) {
      SKF_TRY(reduce_slab(ctx, self, first, rows, done));
    } else if (done < first) {
      move_rows(self->a, first, rows, done);
      move_rows(self->b, first, rows, done);
    }
    for (int64_t path = 0; path <= SKF_FOLDS; path++) {
      double *mask = skf_address(self->masks, done, path);
      for (int64_t row = 0; row < kept; row++)
        mask[row] =
            slab > system->gradient_slabs || (reducing ? row / width : fold_of(row)) != path;
    }
    if (!slab) self->values = kept;
    first += rows;
    done += kept;
  }
  self->a.rows = self->b.rows = self->masks.rows = done;
  return SKF_OK;
}
