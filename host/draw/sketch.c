#include "draw/sketch.h"

#include <inttypes.h>
#include <math.h>

#include "core/matrix.h"
#include "draw/draw.h"

enum { USUAL_NONZEROS = 8 };

/* Under a Gaussian sketch, the relative excess of the squared residual is a chi-squared variable
 * with n degrees of freedom over one with rows - n + 1. `tail` bounds the first (Laurent and
 * Massart), and `spare` keeps the second from falling short. A sparse sketch does as well once a
 * few meetings of heavy rows, which cost 1 / nonzeros^2 each, no longer matter. */
skf_sketch skf_sketch_for(int64_t unknowns, double epsilon, double failure, uint64_t seed) {
  double n = (double)unknowns, surprise = -log(failure);
  double tail = n + 2 * sqrt(n * surprise) + 2 * surprise;
  double spare = n / 2 + fmax(8, 2 * surprise);
  double rows = fmin(ceil(n + spare + tail / epsilon), 0x1p62);
  double nonzeros = fmax(USUAL_NONZEROS, ceil(sqrt(fmax(32, 8 * surprise) / epsilon)));
  return (skf_sketch){.size = sizeof(skf_sketch),
                      .seed = seed,
                      .rows = (int64_t)rows,
                      .nonzeros = (int64_t)fmin(nonzeros, rows)};
}

skf_status skf_check_sketch(skf_context *ctx, skf_sketch *sketch) {
  if ((unsigned)sketch->kind > SKF_SKETCH_SAMPLE)
    return skf_fail(ctx, SKF_INVALID_ARGUMENT, "%d is not an skf_sketch_kind", (int)sketch->kind);
  if (sketch->rows < 1 || sketch->rows > INT32_MAX)
    return skf_fail(ctx, SKF_INVALID_ARGUMENT,
                    "the sketch has %" PRId64 " rows, but must have from 1 to 2^31 - 1",
                    sketch->rows);
  if (sketch->kind == SKF_SKETCH_SAMPLE && !sketch->design)
    return skf_fail(ctx, SKF_INVALID_ARGUMENT, "a sample sketch needs a design");
  if (sketch->kind != SKF_SKETCH_SAMPLE && sketch->design)
    return skf_fail(ctx, SKF_INVALID_ARGUMENT, "only a sample sketch takes a design");
  if (sketch->kind != SKF_SKETCH_SPARSE_SIGN) {
    if (!sketch->nonzeros) return SKF_OK;
    return skf_fail(ctx, SKF_INVALID_ARGUMENT, "only a sparse sign sketch takes nonzeros");
  }
  if (sketch->nonzeros < 0 || sketch->nonzeros > sketch->rows)
    return skf_fail(ctx, SKF_INVALID_ARGUMENT,
                    "nonzeros is %" PRId64 ", but must be from 1 to the sketch's %" PRId64 " rows",
                    sketch->nonzeros, sketch->rows);
  if (!sketch->nonzeros) sketch->nonzeros = skf_min(USUAL_NONZEROS, sketch->rows);
  return SKF_OK;
}

skf_status skf_prepare_sketch(skf_engine *engine, skf_sketch sketch, skf_sketcher *sketcher) {
  SKF_TRY(skf_check_sketch(engine->ctx, &sketch));
  *sketcher = (skf_sketcher){.engine = engine, .sketch = sketch};
  if (sketch.kind != SKF_SKETCH_SAMPLE) return SKF_OK;
  skf_sampler sampler;
  skf_row_lists lists;
  SKF_TRY(skf_prepare_design(engine, sketch.design, &sampler));
  if (sampler.most_rows > sketch.rows)
    return skf_fail(engine->ctx, SKF_INVALID_ARGUMENT,
                    "the sketch has %" PRId64 " rows, but its design may draw %" PRId64,
                    sketch.rows, sampler.most_rows);
  SKF_TRY(skf_draw_lists(&sampler, sketch.seed, 0, 1, SKF_FLOAT64, &lists));
  sketcher->end_row = sampler.end_row;
  sketcher->picks = (skf_picks){lists.total, lists.indices, lists.weights};
  return SKF_OK;
}

/* Forms a few columns of S at a time. */
static skf_status add_gaussian(const skf_sketcher *sketcher, const skf_rows *block,
                               const double *scale, int64_t budget, skf_matrix to) {
  skf_engine *engine = sketcher->engine;
  skf_memory memory = engine->ops->memory;
  int64_t bytes = skf_min(budget, memory == SKF_HOST ? 16 << 20 : 256 << 20);
  int64_t fitting = bytes / ((to.rows + to.cols) * skf_entry_bytes(to.dtype));
  int64_t step = skf_min(skf_max(fitting, 1), block->a.rows);
  skf_mark mark = skf_scratch_mark(engine->ctx);
  skf_matrix normals, packed;
  SKF_TRY(skf_scratch_matrix(engine->ctx, memory, to.rows, step, to.dtype, &normals));
  SKF_TRY(skf_scratch_matrix(engine->ctx, memory, step, to.cols, to.dtype, &packed));
  for (int64_t first = 0; first < block->a.rows; first += step) {
    normals.cols = packed.rows = skf_min(step, block->a.rows - first);
    skf_rows part = skf_rows_range(*block, first, packed.rows);
    SKF_TRY(SKF_RUN(engine, draw_normals, sketcher->sketch.seed, part.first_row, normals));
    SKF_TRY(SKF_RUN(engine, pack, &part, NULL, scale, packed));
    SKF_TRY(SKF_RUN(engine, multiply, 1 / sqrt((double)to.rows), normals, false, packed, 1, to));
  }
  skf_scratch_rewind(engine->ctx, mark);
  return SKF_OK;
}

skf_status skf_clear_sketch(skf_engine *engine, skf_matrix to) {
  skf_matrix zeros = to;
  zeros.data = NULL;
  return SKF_RUN(engine, rescale, NULL, zeros, NULL, NULL, to);
}

skf_sparse_sign skf_signs_of(const skf_sketch *sketch, int64_t budget) {
  return (skf_sparse_sign){.seed = sketch->seed,
                           .rows = (int32_t)sketch->rows,
                           .bands = (int32_t)sketch->nonzeros,
                           .run = (int32_t)(sketch->rows / sketch->nonzeros),
                           .long_bands = (int32_t)(sketch->rows % sketch->nonzeros),
                           .budget = budget};
}

skf_status skf_sketch_block(const skf_sketcher *sketcher, const skf_rows *block,
                            const double *scale, int64_t budget, bool add, skf_matrix to) {
  skf_engine *engine = sketcher->engine;
  const skf_sketch *sketch = &sketcher->sketch;
  bool empty = !block->a.rows || !to.cols;
  if (sketch->kind == SKF_SKETCH_SPARSE_SIGN && !empty)
    return SKF_RUN(engine, sparse_sketch, skf_signs_of(sketch, budget), block, scale, add, to);
  if (!add) SKF_TRY(skf_clear_sketch(engine, to));
  if (empty) return SKF_OK;
  if (sketch->kind == SKF_SKETCH_GAUSSIAN) return add_gaussian(sketcher, block, scale, budget, to);
  return SKF_RUN(engine, add_picks, sketcher->picks, block, scale, to);
}
