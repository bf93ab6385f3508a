#include "lstsq/shared.h"

#include "core/peers.h"
#include "lstsq/algebra.h"
#include "lstsq/one_pass.h"
#include "lstsq/pilot.h"
#include "lstsq/reduce_rows.h"

typedef struct {
  skf_engine *engine;
  skf_matrix shape;
  skf_triangle merged;
  skf_status status; /* a transport cannot stop half-way, so a failure waits here */
} joining;

static skf_triangle view_of(const joining *self, const void *flat) {
  skf_matrix shape = self->shape;
  return skf_flat_triangle((double *)flat, shape.rows, shape.cols - shape.rows, shape.dtype);
}

static skf_status merge_flat(joining *self, const void *earlier, void *later) {
  skf_triangle first = view_of(self, earlier), second = view_of(self, later);
  self->merged.filled = false;
  SKF_TRY(skf_merge_triangle(self->engine, &second, &self->merged));
  SKF_TRY(skf_merge_triangle(self->engine, &first, &self->merged));
  return skf_flatten_triangle(self->engine->ctx, &self->merged, later);
}

static void merge_records(void *state, const void *earlier, void *later) {
  joining *self = state;
  if (self->status == SKF_OK) self->status = merge_flat(self, earlier, later);
}

skf_status skf_join_triangles(skf_engine *engine, skf_triangle *triangle) {
  skf_context *ctx = engine->ctx;
  skf_mark mark = skf_scratch_mark(ctx);
  skf_matrix top = triangle->top;
  joining self = {.engine = engine, .shape = top};
  int64_t doubles = skf_triangle_doubles(top.rows, top.cols - top.rows, top.dtype);
  double *flat;
  SKF_TRY(skf_open_triangle_like(engine, triangle, &self.merged));
  SKF_TRY(skf_scratch_doubles(ctx, doubles, &flat));
  SKF_TRY(skf_flatten_triangle(ctx, triangle, flat));
  SKF_TRY(skf_peers_reduce(ctx, "a triangle", flat, doubles * sizeof *flat, merge_records, &self));
  SKF_TRY(self.status);
  skf_triangle all = view_of(&self, flat);
  triangle->filled = false;
  SKF_TRY(skf_merge_triangle(engine, &all, triangle));
  skf_scratch_rewind(ctx, mark);
  return SKF_OK;
}

/* Each block is guided by this rank's earlier ones. */
static skf_status reduce_in_blocks(skf_source *source, bool householder, skf_triangle *own) {
  const skf_triangle none[SKF_MOST_LEVELS] = {0};
  skf_guide guide;
  if (householder || !skf_suits_guide(source->unknowns, source->targets))
    return skf_reduce_rows(source, householder, NULL, own);
  SKF_TRY(skf_open_guide(source, &guide));
  SKF_TRY(skf_reduce_rows(source, false, &(skf_history){none, &guide}, own));
  return skf_merge_guided(skf_algebra_engine(source->engine, source->unknowns), &guide, own);
}

/* Every rank has a pilot of its own, whose rows are read again; those that aim a guide are not. But
 * a GPU would wait after each guided block. */
static bool pilot_repays(const skf_source *source) {
  const int64_t rows_for_each_drawn = 64;
  return source->engine != &source->engine->ctx->cpu ||
         !skf_suits_guide(source->unknowns, source->targets) ||
         source->rows >= rows_for_each_drawn * skf_pilot_rows(source);
}

static skf_status reduce_own_rows(skf_source *source, bool householder, skf_triangle *own) {
  own->filled = false;
  if (!householder && pilot_repays(source)) SKF_TRY(skf_reduce_in_one_pass(source, own));
  return own->filled ? SKF_OK : reduce_in_blocks(source, householder, own);
}

skf_status skf_reduce_shared_rows(skf_source *source, bool householder, skf_triangle *whole) {
  int64_t shared_rows = source->shared_rows;
  source->shared_rows = 0;
  skf_status status = reduce_own_rows(source, householder, whole);
  source->shared_rows = shared_rows;
  SKF_TRY(status);
  return skf_join_triangles(skf_algebra_engine(source->engine, source->unknowns), whole);
}
