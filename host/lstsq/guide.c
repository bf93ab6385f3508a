#include "lstsq/guide.h"

#include <float.h>
#include <string.h>

#include "lstsq/algebra.h"
#include "lstsq/factor.h"
#include "lstsq/passes.h"

/* The largest |H| of a block. A quarter of it in each direction calls for a new guide. */
static const double usual_gain = 16;

/* Damping makes P invertible. It enters the error as eps times its square, so far below eps^2. */
static const double damping = 0x1p-36;

double skf_guide_bytes(int64_t unknowns, int64_t targets, skf_dtype dtype) {
  double width = (double)(unknowns + targets);
  return width * (1 + 2 * width * (double)skf_parts(dtype)) * sizeof(double);
}

skf_guide skf_place_guide(double *room, int64_t unknowns, int64_t targets, skf_dtype dtype) {
  int64_t width = unknowns + targets;
  skf_matrix both =
      skf_view(room + width, width, 2 * width, SKF_COLUMN_MAJOR, skf_work_dtype(dtype));
  return (skf_guide){.maxima = room,
                     .p = skf_col_range(both, 0, width),
                     .h = skf_col_range(both, width, width),
                     .unknowns = unknowns};
}

skf_status skf_open_guide(const skf_source *source, skf_guide *guide) {
  double *room, bytes = skf_guide_bytes(source->unknowns, source->targets, source->dtype);
  SKF_TRY(skf_scratch(source->engine->ctx, SKF_HOST, (size_t)bytes, (void **)&room));
  *guide = skf_place_guide(room, source->unknowns, source->targets, source->dtype);
  return SKF_OK;
}

void skf_copy_guide(const skf_guide *from, skf_guide *to) {
  skf_guide place = *to;
  if (from->ready || from->blocks)
    memcpy(to->maxima, from->maxima,
           (size_t)skf_guide_bytes(to->unknowns, to->p.cols - to->unknowns, to->p.dtype));
  *to = *from;
  to->maxima = place.maxima;
  to->p = place.p;
  to->h = place.h;
  to->unknowns = place.unknowns;
}

/* ---- Aiming. */

/* Plain sums lose the root of the gain times the condition number, beside QR. Single-precision data
 * can afford far more of that, since the sums are in double. */
static skf_status choose_kind(skf_engine *algebra, skf_matrix r, skf_dtype dtype,
                              skf_guide *guide) {
  const double most_loss = skf_is_single(dtype) ? 4000 : 16;
  skf_mark mark = skf_scratch_mark(algebra->ctx);
  skf_factor factor;
  SKF_TRY(skf_open_factor(algebra, r.cols, r.dtype, &factor));
  SKF_TRY(skf_normalise_factor(&factor, r));
  SKF_TRY(skf_measure_factor(&factor));
  double gain = pow(most_loss / (factor.norm * factor.inverse_norm), 2);
  guide->plain = gain >= usual_gain;
  guide->most_gain = guide->plain && skf_is_single(dtype) ? gain : usual_gain;
  guide->coupling = guide->plain ? factor.norm * factor.norm : 1;
  skf_scratch_rewind(algebra->ctx, mark);
  return SKF_OK;
}

/* P = diag(lengths, residuals) [I X; 0 I], where X is the fit so far. */
static skf_status aim_plainly(skf_engine *algebra, const skf_triangle *seen, double *lengths,
                              const double *floors, skf_guide *guide) {
  int64_t n = guide->unknowns, targets = guide->p.cols - n;
  skf_matrix x = skf_col_range(seen->top, n, targets);
  SKF_TRY(SKF_RUN(algebra, triangular, SKF_TRIANGLE_SOLVE, 1, skf_col_range(seen->top, 0, n), x));
  SKF_TRY(SKF_RUN(algebra, rescale, lengths, x, NULL, NULL, x));
  memcpy(lengths + n, floors + n, targets * sizeof *lengths);
  SKF_TRY(skf_set_diagonal(&algebra->ctx->cpu, lengths, guide->p));
  return skf_copy(algebra->ctx, x, skf_part(guide->p, 0, n, n, targets));
}

static skf_status aim_fully(skf_engine *algebra, const skf_triangle *seen, const double *floors,
                            skf_guide *guide) {
  int64_t n = guide->unknowns, width = guide->p.cols;
  skf_matrix stack;
  SKF_TRY(skf_work_matrix(algebra, 2 * width, width, seen->top.dtype, &stack));
  SKF_TRY(skf_copy(algebra->ctx, seen->top, skf_row_range(stack, 0, n)));
  SKF_TRY(skf_set_zero(algebra, skf_row_range(stack, n, width - n)));
  SKF_TRY(skf_set_diagonal(algebra, floors, skf_row_range(stack, width, width)));
  SKF_TRY(skf_reflect_stacked(algebra, stack));
  return skf_copy(algebra->ctx, skf_row_range(stack, 0, width), guide->p);
}

skf_status skf_aim_guide(skf_engine *algebra, skf_triangle *seen, skf_dtype dtype,
                         skf_guide *guide) {
  skf_context *ctx = algebra->ctx;
  guide->ready = false;
  if (!seen->filled) return SKF_OK;
  skf_mark mark = skf_scratch_mark(ctx);
  int64_t n = guide->unknowns, width = guide->p.cols;
  double *lengths, *floors, *dead;
  SKF_TRY(skf_scratch_doubles(ctx, width, &lengths));
  SKF_TRY(skf_scratch_doubles(ctx, width, &floors));
  SKF_TRY(skf_scratch_doubles(ctx, width, &dead));
  SKF_TRY(SKF_RUN(algebra, column_norms, seen->top, lengths));
  bool in_range = true;
  for (int64_t j = 0; j < width; j++) {
    double residual = j < n ? 0 : seen->residuals[j - n];
    dead[j] = seen->maxima[j] == 0;
    lengths[j] = dead[j] ? 1 : hypot(lengths[j], residual);
    in_range &= skf_squares_in_range(lengths[j] * lengths[j]);
    floors[j] = hypot(damping * lengths[j], residual);
    guide->maxima[j] = seen->maxima[j];
  }
  if (in_range) {
    SKF_TRY(skf_add_diagonal(algebra, dead, false, seen));
    SKF_TRY(choose_kind(algebra, skf_col_range(seen->top, 0, n), dtype, guide));
    SKF_TRY(guide->plain ? aim_plainly(algebra, seen, lengths, floors, guide)
                         : aim_fully(algebra, seen, floors, guide));
  }
  guide->ready = in_range;
  guide->spent = 0;
  skf_scratch_rewind(ctx, mark);
  return SKF_OK;
}

/* ---- Summing. */

/* Sums of squares cannot tell zeros from tiny entries, so columns of zeros cost a look. */
static skf_status check_dead_columns(const skf_source *source, const skf_guide *guide,
                                     const skf_rows *block, bool *still_dead) {
  bool any = false;
  for (int64_t j = 0; j < guide->p.cols; j++) any |= guide->maxima[j] == 0;
  *still_dead = true;
  if (!any) return SKF_OK;
  double *maxima;
  int64_t used_rows = 0;
  SKF_TRY(skf_scratch_doubles(source->engine->ctx, guide->p.cols, &maxima));
  SKF_TRY(skf_inspect_block(source, block, maxima, &used_rows));
  for (int64_t j = 0; j < guide->p.cols; j++) *still_dead &= guide->maxima[j] != 0 || !maxima[j];
  return SKF_OK;
}

/* The block as a source with these sizes. */
static skf_matrix_source source_of(const skf_source *source, const skf_rows *block,
                                   int64_t unknowns, int64_t targets) {
  skf_matrix_source rows = skf_work_source(source->engine, block->a, source->budget / 3);
  rows.whole = *block;
  rows.source.unknowns = unknowns;
  rows.source.targets = targets;
  return rows;
}

/* The fit is taken out of T row by row, so that its residual does not cancel. Below the rows for M,
 * H gets only its diagonal. */
static skf_status sum_plainly(const skf_source *source, const skf_guide *guide,
                              const skf_rows *block, skf_pass pass) {
  skf_engine *cpu = &source->engine->ctx->cpu;
  int64_t n = source->unknowns, targets = source->targets;
  skf_matrix h = pass.gram, fit = skf_part(guide->p, 0, n, n, targets);
  double *lengths;
  SKF_TRY(skf_scratch_doubles(cpu->ctx, h.cols, &lengths));
  SKF_TRY(skf_scratch_doubles(cpu->ctx, targets, &pass.squares));
  SKF_TRY(skf_scratch_like(cpu->ctx, SKF_HOST, fit, &pass.x));
  SKF_TRY(skf_read_diagonal(cpu->ctx, guide->p, lengths));
  SKF_TRY(skf_divide(cpu, lengths, fit, NULL, pass.x));
  pass.gram = skf_part(h, 0, 0, n, n);
  pass.gradient = skf_part(h, 0, n, n, targets);
  skf_matrix_source rows = source_of(source, block, n, targets);
  SKF_TRY(skf_run_pass(&rows.source, pass));
  SKF_TRY(skf_set_zero(cpu, skf_part(h, n, 0, targets, n)));
  SKF_TRY(skf_set_diagonal(cpu, pass.squares, skf_part(h, n, n, targets, targets)));
  return skf_divide(cpu, lengths, h, lengths, h);
}

/* The CPU's pass takes T as further columns of M where it lies. A GPU needs them side by side. */
static skf_status sum_preconditioned(const skf_source *source, const skf_guide *guide,
                                     const skf_rows *block, skf_pass pass) {
  skf_engine *engine = source->engine;
  int64_t width = guide->p.cols, *used_rows = pass.used_rows;
  pass.preconditioner = guide->p;
  pass.x = pass.gradient = skf_col_range(pass.gram, 0, 0);
  skf_matrix_source rows = source_of(source, block, width, 0);
  if (engine == &engine->ctx->cpu) return skf_run_pass(&rows.source, pass);
  skf_matrix packed;
  double *maxima;
  SKF_TRY(skf_work_matrix(engine, block->a.rows, width, source->dtype, &packed));
  SKF_TRY(SKF_RUN(engine, pack, block, NULL, pass.scale, packed));
  rows = skf_work_source(engine, packed, source->budget / 3);
  pass.scale = NULL;
  SKF_TRY(skf_run_pass(&rows.source, pass));
  if (!block->weights.data) return SKF_OK;
  *used_rows = 0;
  SKF_TRY(skf_scratch_doubles(engine->ctx, width, &maxima));
  return skf_inspect_block(source, block, maxima, used_rows);
}

static skf_status sum_gram(const skf_source *source, const skf_guide *guide, const skf_rows *block,
                           skf_pass pass) {
  double *scale;
  SKF_TRY(skf_scratch_doubles(source->engine->ctx, guide->p.cols, &scale));
  for (int64_t j = 0; j < guide->p.cols; j++) {
    scale[j] = skf_scale_for(guide->maxima[j]);
    if (scale[j] != 1) pass.scale = scale;
  }
  return (guide->plain ? sum_plainly : sum_preconditioned)(source, guide, block, pass);
}

/* The leading part of H that is summed whole. */
static int64_t whole_order(const skf_guide *guide) {
  return guide->plain ? guide->unknowns : guide->p.cols;
}

static skf_status measure_diagonal(skf_context *ctx, skf_matrix h, double *largest, double *trace) {
  double *squares;
  SKF_TRY(skf_scratch_doubles(ctx, h.cols, &squares));
  SKF_TRY(skf_read_diagonal(ctx, h, squares));
  *largest = *trace = 0;
  for (int64_t j = 0; j < h.cols; j++) {
    *trace += squares[j];
    skf_raise(largest, fabs(squares[j]));
  }
  return SKF_OK;
}

skf_status skf_sum_guided(const skf_source *source, skf_guide *guide, const skf_rows *block,
                          bool *taken) {
  skf_context *ctx = source->engine->ctx;
  SKF_TRY(check_dead_columns(source, guide, block, taken));
  if (!*taken) return SKF_OK;
  skf_matrix h;
  int64_t used_rows, order = whole_order(guide);
  double largest, trace, most_norm = guide->most_gain * guide->coupling;
  SKF_TRY(skf_scratch_like(ctx, SKF_HOST, guide->h, &h));
  SKF_TRY(sum_gram(source, guide, block, (skf_pass){.gram = h, .used_rows = &used_rows}));
  SKF_TRY(measure_diagonal(ctx, h, &largest, &trace));
  double norm = trace;
  if (largest <= guide->most_gain && trace > most_norm)
    SKF_TRY(skf_estimate_norm(&ctx->cpu, skf_part(h, 0, 0, order, order), &norm));
  *taken = largest <= guide->most_gain && norm <= most_norm;
  if (!*taken) return SKF_OK;

  SKF_TRY(guide->blocks ? SKF_RUN(&ctx->cpu, add, 1, h, guide->h) : skf_copy(ctx, h, guide->h));
  guide->blocks++;
  guide->used_rows += used_rows;
  guide->spent += trace;
  guide->ready = guide->spent < guide->most_gain / 4 * (double)h.cols;
  return SKF_OK;
}

/* The sum over blocks is a plain one, so it is kept short. */
bool skf_guide_is_full(const skf_guide *guide) {
  const int64_t most_blocks = 32;
  return guide->blocks >= most_blocks || (guide->blocks && !guide->ready);
}

/* ---- The triangle. */

/* Cholesky of the first `order` columns of c, in place. Of each later one, only its own length is
 * found below those rows. */
static skf_status try_cholesky(skf_engine *algebra, int64_t order, skf_matrix c, bool *factored) {
  int64_t others = c.cols - order;
  skf_matrix leading = skf_part(c, 0, 0, order, order), z = skf_part(c, 0, order, order, others);
  skf_matrix corner = skf_part(c, order, order, others, others);
  *factored = true;
  SKF_TRY(SKF_RUN(algebra, cholesky, leading, factored));
  if (!*factored || !others) return SKF_OK;
  double *rest, *explained;
  SKF_TRY(skf_scratch_doubles(algebra->ctx, others, &rest));
  SKF_TRY(skf_scratch_doubles(algebra->ctx, others, &explained));
  SKF_TRY(SKF_RUN(algebra, triangular, SKF_TRIANGLE_SOLVE_ADJOINT, 1, leading, z));
  SKF_TRY(SKF_RUN(algebra, column_norms, z, explained));
  SKF_TRY(skf_read_diagonal(algebra->ctx, corner, rest));
  for (int64_t j = 0; j < others; j++) {
    rest[j] = sqrt(rest[j] - explained[j] * explained[j]);
    *factored &= rest[j] >= 0;
  }
  return skf_set_diagonal(algebra, rest, corner);
}

/* Any Cholesky factorisation that succeeds is accurate enough. A shift only adds as tiny a weight
 * to the earlier rows. */
static skf_status factor_sums(skf_engine *algebra, const skf_guide *guide, skf_matrix c) {
  double *shifts, largest, trace, shift = 0;
  SKF_TRY(skf_scratch_doubles(algebra->ctx, c.cols, &shifts));
  SKF_TRY(measure_diagonal(algebra->ctx, guide->h, &largest, &trace));
  while (shift < usual_gain) {
    bool factored;
    for (int64_t j = 0; j < c.cols; j++) shifts[j] = guide->maxima[j] == 0 ? 1 : shift;
    SKF_TRY(skf_copy(algebra->ctx, guide->h, c));
    SKF_TRY(SKF_RUN(algebra, rescale, NULL, c, NULL, shifts, c));
    SKF_TRY(try_cholesky(algebra, whole_order(guide), c, &factored));
    if (factored) return SKF_OK;
    shift = fmax(4 * shift, fmax(DBL_EPSILON * largest, 0x1p-200));
  }
  return skf_fail(algebra->ctx, SKF_DEVICE_ERROR, "a Gram matrix could not be factored");
}

/* r = c r, where r has the form of P. */
static skf_status multiply_by_guide(skf_engine *algebra, const skf_guide *guide, skf_matrix c,
                                    skf_matrix r) {
  int64_t diagonal = guide->plain ? guide->unknowns : 0; /* columns with just that entry */
  double *lengths;
  SKF_TRY(skf_scratch_doubles(algebra->ctx, r.cols, &lengths));
  SKF_TRY(skf_read_diagonal(algebra->ctx, r, lengths));
  SKF_TRY(SKF_RUN(algebra, rescale, NULL, skf_col_range(c, 0, diagonal), lengths, NULL,
                  skf_col_range(r, 0, diagonal)));
  return SKF_RUN(algebra, triangular, SKF_TRIANGLE_MULTIPLY, 1, c,
                 skf_col_range(r, diagonal, r.cols - diagonal));
}

static skf_status write_triangle(skf_engine *algebra, const skf_guide *guide, skf_triangle *into) {
  skf_context *ctx = algebra->ctx;
  skf_mark mark = skf_scratch_mark(ctx);
  skf_matrix c, r;
  double *alive;
  SKF_TRY(skf_scratch_like(ctx, algebra->ops->memory, guide->h, &c));
  SKF_TRY(skf_clone(ctx, algebra->ops->memory, guide->p, &r));
  SKF_TRY(skf_scratch_doubles(ctx, c.cols, &alive));
  SKF_TRY(factor_sums(algebra, guide, c));
  for (int64_t j = 0; j < c.cols; j++) {
    alive[j] = guide->maxima[j] != 0;
    into->maxima[j] = guide->maxima[j];
  }
  SKF_TRY(SKF_RUN(algebra, rescale, alive, r, alive, NULL, r));
  SKF_TRY(multiply_by_guide(algebra, guide, c, r));
  into->used_rows = guide->used_rows;
  into->longest_sum = 0;
  SKF_TRY(skf_take_triangle(algebra, r, into));
  skf_scratch_rewind(ctx, mark);
  return SKF_OK;
}

skf_status skf_merge_guided(skf_engine *algebra, const skf_guide *guide, skf_triangle *into) {
  if (!guide->blocks) return SKF_OK;
  if (!into->filled) return write_triangle(algebra, guide, into);
  skf_mark mark = skf_scratch_mark(algebra->ctx);
  skf_triangle summed;
  SKF_TRY(skf_open_triangle_like(algebra, into, &summed));
  SKF_TRY(write_triangle(algebra, guide, &summed));
  SKF_TRY(skf_merge_triangle(algebra, &summed, into));
  skf_scratch_rewind(algebra->ctx, mark);
  return SKF_OK;
}
