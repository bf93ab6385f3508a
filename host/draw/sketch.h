/* Sketches inside an open call, a block of rows at a time. */
#ifndef SKF_DRAW_SKETCH_H
#define SKF_DRAW_SKETCH_H

#include <sketchfit/sketch.h>

#include "core/context.h"

/* A sparse sign sketch with the rows and nonzeros of skf_sketch_plan, for a positive epsilon and a
 * failure between 0 and 1. The rows stop at 2^62, and may be more than can be applied. */
skf_sketch skf_sketch_for(int64_t unknowns, double epsilon, double failure, uint64_t seed);

/* Validates all but the design, and fills in the default nonzeros. */
skf_status skf_check_sketch(skf_context *ctx, skf_sketch *sketch);

/* A checked sketch, ready for one engine. */
typedef struct {
  skf_engine *engine;
  skf_sketch sketch;
  int64_t end_row; /* one past the last row that a sample can draw; otherwise 0 */
  skf_picks picks; /* a sample's rows, in scratch */
} skf_sketcher;

skf_status skf_prepare_sketch(skf_engine *engine, skf_sketch sketch, skf_sketcher *sketcher);

/* A checked sparse sign sketch, as the back ends take it. */
skf_sparse_sign skf_signs_of(const skf_sketch *sketch, int64_t budget);

/* The sketch of no rows: fills a work matrix with zeros. */
skf_status skf_clear_sketch(skf_engine *engine, skf_matrix to);

/* to = S [M T], or with `add` to += S [M T], for the columns of S from block->first_row on. `to` is
 * a work matrix of the engine's. Bad entries and weights make it non-finite. It takes about
 * `budget` bytes of scratch at most. */
skf_status skf_sketch_block(const skf_sketcher *sketcher, const skf_rows *block,
                            const double *scale, int64_t budget, bool add, skf_matrix to);

#endif
