/* Chosen and weighted rows of another operator, or of the identity. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "core/numbers.h"
#include "core/peers.h"
#include "operator/operator.h"

static skf_status place_picking(const skf_map *map, skf_picking *picking) {
  const skf_picked_rows *picked = map->op->own;
  skf_engine *engine = map->engine;
  const int64_t word = sizeof(int64_t);
  skf_matrix factors = {picked->factors, map->rows, 1, map->rows, .dtype = SKF_COMPLEX128};
  SKF_TRY(skf_as_block(engine, factors, map->dtype, &factors));
  *picking = (skf_picking){.factors = factors.data, .distinct = picked->distinct};
  SKF_TRY(skf_place_array(engine, picked->indices, map->rows * word, &picking->indices));
  if (picked->distinct == map->rows) return SKF_OK;
  SKF_TRY(skf_place_array(engine, picked->firsts, picked->distinct * word, &picking->firsts));
  return skf_place_array(engine, picked->next, map->rows * word, &picking->next);
}

/* Rows of a matrix are copied out once, so that products cost no more than those rows. */
static skf_status open_rows(skf_map *map) {
  SKF_TRY(skf_scratch(map->engine->ctx, SKF_HOST, sizeof(skf_picking), &map->own));
  skf_picking *picking = map->own;
  SKF_TRY(place_picking(map, picking));
  if (!map->parts || !map->parts->matrix.data) return SKF_OK;
  skf_matrix rows = map->parts->matrix;
  rows.rows = map->rows;
  SKF_TRY(skf_scratch_like(map->engine->ctx, rows.memory, rows, &rows));
  SKF_TRY(SKF_VECTORS(map->engine, gather, *picking, map->parts->matrix, rows));
  return skf_open_matrix(map, rows);
}

static skf_status apply(const skf_map *map, bool adjoint, skf_matrix x, skf_matrix y) {
  const skf_picking *picking = map->own;
  skf_matrix all = adjoint ? y : x;
  if (map->parts) SKF_TRY(skf_new_block(map->engine, map->parts->rows, x.cols, x.dtype, &all));
  if (adjoint) {
    SKF_TRY(SKF_VECTORS(map->engine, scatter, *picking, x, all));
    return map->parts ? skf_map_adjoint(map->parts, all, y) : SKF_OK;
  }
  if (map->parts) SKF_TRY(skf_map_apply(map->parts, x, all));
  return SKF_VECTORS(map->engine, gather, *picking, all, y);
}

/* A square that is lost in the rounding of the largest counts as zero. */
static skf_status norms_by_part(const skf_map *map, double *norms) {
  const double rounding = 1e-14;
  const skf_picked_rows *picked = map->op->own;
  double largest = 0;
  for (int64_t i = 0; i < map->rows; i++)
    norms[picked->indices[i]] += skf_abs_square(picked->factors[i]);
  SKF_TRY(map->parts->kind->weighted_squares(map->parts, norms));
  for (int64_t col = 0; col < map->cols; col++)
    largest = norms[col] > largest ? norms[col] : largest;
  for (int64_t col = 0; col < map->cols; col++)
    norms[col] = norms[col] < rounding * largest ? 0 : sqrt(norms[col]);
  return SKF_OK;
}

static skf_status column_norms(const skf_map *map, double *norms, bool *found) {
  const skf_picked_rows *picked = map->op->own;
  const skf_operator *part = map->parts ? map->parts->op : NULL;
  *found = !part || part->flat || part->kind->weighted_squares;
  if (!*found) return SKF_OK;
  memset(norms, 0, map->cols * sizeof *norms);
  if (part && !part->flat) return norms_by_part(map, norms);
  for (int64_t i = 0; i < map->rows; i++)
    norms[part ? 0 : picked->indices[i]] += skf_abs_square(picked->factors[i]);
  double common = part ? sqrt(norms[0] / (double)map->cols) * part->info.norm : 0;
  for (int64_t col = 0; col < map->cols; col++) norms[col] = part ? common : sqrt(norms[col]);
  return SKF_OK;
}

static const skf_operator_kind rows_kind = {
    .open = open_rows, .apply = apply, .column_norms = column_norms};

skf_status skf_new_rows(skf_context *ctx, int64_t count, int64_t cols, const skf_operator *part,
                        skf_operator **op, skf_picked_rows **picked) {
  const int64_t head = skf_round_up(sizeof **picked, sizeof(double complex));
  double bytes = (double)count * (sizeof(double complex) + 3 * sizeof(int64_t));
  SKF_TRY(skf_new_operator(ctx, &rows_kind, count, cols, &part, part != NULL, head + bytes, op));
  skf_picked_rows *rows = *picked = (*op)->own;
  rows->factors = (double complex *)((char *)rows + head);
  rows->indices = (int64_t *)(rows->factors + count);
  rows->firsts = rows->indices + count;
  rows->next = rows->firsts + count;
  (*op)->flops += 8 * (double)(count + (part ? part->info.rows : cols));
  (*op)->host_bytes += bytes / 2;
  return SKF_OK;
}

/* Links equal indices, through an open hash table of their latest positions. */
static skf_status link_repeats(skf_context *ctx, skf_picked_rows *rows, int64_t count,
                               int64_t size) {
  int bits = 1;
  while ((INT64_C(1) << bits) < skf_min(2 * count, size)) bits++;
  const int64_t slots = INT64_C(1) << bits;
  const uint64_t golden = 0x9e3779b97f4a7c15;
  skf_mark mark = skf_scratch_mark(ctx);
  int64_t *latest;
  SKF_TRY(skf_scratch(ctx, SKF_HOST, slots * sizeof *latest, (void **)&latest));
  memset(latest, -1, slots * sizeof *latest);
  for (int64_t i = 0; i < count; i++) {
    int64_t index = rows->indices[i];
    int64_t slot = slots >= size ? index : (int64_t)((uint64_t)index * golden >> (64 - bits));
    while (latest[slot] >= 0 && rows->indices[latest[slot]] != index) slot = (slot + 1) % slots;
    if (latest[slot] < 0)
      rows->firsts[rows->distinct++] = i;
    else
      rows->next[latest[slot]] = i;
    rows->next[i] = -1;
    latest[slot] = i;
  }
  skf_scratch_rewind(ctx, mark);
  return SKF_OK;
}

skf_status skf_finish_rows(skf_context *ctx, skf_operator *op) {
  skf_picked_rows *rows = op->own;
  const skf_operator *part = op->part_count ? op->parts[0] : NULL;
  int64_t size = part ? part->info.rows : op->info.cols;
  SKF_TRY(link_repeats(ctx, rows, op->info.rows, size));
  double least = INFINITY, most = 0;
  for (int64_t k = 0; k < rows->distinct; k++) {
    double weight = 0;
    for (int64_t i = rows->firsts[k]; i >= 0; i = rows->next[i])
      weight += skf_abs_square(rows->factors[i]);
    least = weight < least ? weight : least;
    most = weight > most ? weight : most;
  }
  op->info.alpha = rows->distinct == size ? least * (part ? part->info.alpha : 1) : 0;
  op->info.beta = most * (part ? part->info.beta : 1);
  op->info.norm = sqrt(most) * (part ? part->info.norm : 1);

  return SKF_OK;
}

static bool only_picks(const skf_operator *op) { return op->kind == &rows_kind && !op->part_count; }

skf_status skf_fuse_rows(skf_context *ctx, const skf_operator *left, const skf_operator *right,
                         skf_operator **op) {
  if (!only_picks(left)) return SKF_OK;
  const skf_picked_rows *outer = left->own, *inner = right->kind == &rows_kind ? right->own : NULL;
  const bool absorbed = inner || right->multiple != 0;
  const skf_operator *part = !absorbed ? right : right->part_count ? right->parts[0] : NULL;
  const double common = right->multiple != 0 ? right->multiple : 1;
  skf_picked_rows *rows;
  SKF_TRY(skf_new_rows(ctx, left->info.rows, right->info.cols, part, op, &rows));
  for (int64_t i = 0; i < left->info.rows; i++) {
    int64_t index = outer->indices[i];
    rows->indices[i] = inner ? inner->indices[index] : index;
    rows->factors[i] =
        inner ? outer->factors[i] * inner->factors[index] : outer->factors[i] * common;
  }
  return skf_finish_rows(ctx, *op);
}

skf_status skf_make_entries(skf_context *ctx, int64_t size, int64_t count, const int64_t *indices,
                            const double *weights, skf_operator **op) {
  skf_picked_rows *rows;
  SKF_TRY(skf_new_rows(ctx, count, size, NULL, op, &rows));
  for (int64_t i = 0; i < count; i++) {
    rows->indices[i] = indices ? indices[i] : i;
    if (rows->indices[i] < 0 || rows->indices[i] >= size)
      return skf_fail(ctx, SKF_INVALID_ARGUMENT,
                      "index %" PRId64 " is %" PRId64 ", but there are only %" PRId64 " entries", i,
                      rows->indices[i], size);
    if (weights && !(weights[i] >= 0 && isfinite(weights[i])))
      return skf_fail(ctx, isfinite(weights[i]) ? SKF_INVALID_ARGUMENT : SKF_NON_FINITE,
                      "weight %" PRId64 " is %g, but must be finite and not negative", i,
                      weights[i]);
    rows->factors[i] = weights ? sqrt(weights[i]) : 1;
  }
  return skf_finish_rows(ctx, *op);
}

skf_status skf_operator_entries(skf_context *ctx, int64_t size, int64_t count,
                                const int64_t *indices, const double *weights, skf_operator **op) {
  SKF_TRY(skf_begin_operator(ctx, op));
  if (!indices && count > 0) return skf_fail(ctx, SKF_INVALID_ARGUMENT, "indices is NULL");
  return skf_end_operator(ctx, skf_make_entries(ctx, size, count, indices, weights, op), op);
}

/* On average a drawn row weighs its outcome's mass, so those bound the operator's mean. This finds
 * them where all are equal, taking groups of different families to be over different rows. */
static void bound_draw(const skf_design *design, skf_operator_info *info) {
  double mass = 0, rows = 0;
  bool biased = false;
  info->alpha = info->beta = 0;
  for (int64_t g = 0; g < design->count; g++) {
    const skf_group *group = &design->groups[g];
    double own = group->mass ? group->mass : 1;
    if (group->measure.data || (g && own != mass)) return;
    mass = own;
    biased |= group->allow_zeros != 0;
    int64_t first = group->family ? 0 : g;
    while (design->groups[first].family != group->family) first++;
    if (first == g) rows += (double)group->outcomes * (double)skf_max(group->block_rows, 1);
  }
  if (rows <= (double)info->cols) info->beta = mass;
  if (rows == (double)info->cols && !biased) info->alpha = mass;
}

/* The arrays come from malloc, because skf_draw is a call of its own, and releases all scratch. */
static skf_status draw_entries(skf_context *ctx, int64_t size, const skf_design *design,
                               uint64_t seed, skf_sample sample, skf_operator **op) {
  int64_t starts[2] = {0};
  sample.starts = starts;
  if (!sample.rows || !sample.weights)
    return skf_fail(ctx, SKF_OUT_OF_MEMORY, "out of host memory for %" PRId64 " draws",
                    sample.capacity);
  skf_draw_options options = {.size = sizeof options, .seed = seed};
  SKF_TRY(skf_draw(ctx, design, &options, &sample, NULL));
  if (!starts[1]) return skf_fail(ctx, SKF_INVALID_ARGUMENT, "the draw kept no rows: ask for more");
  SKF_TRY(skf_operator_entries(ctx, size, starts[1], sample.rows, sample.weights, op));
  bound_draw(design, &(*op)->info);
  return SKF_OK;
}

skf_status skf_operator_draw(skf_context *ctx, int64_t size, const skf_design *design,
                             uint64_t seed, skf_operator **op) {
  SKF_TRY(skf_begin_operator(ctx, op));
  SKF_TRY(skf_refuse_if_shared(ctx));
  skf_sample sample = {.size = sizeof sample};
  SKF_TRY(skf_sample_capacity(ctx, design, 1, &sample.capacity));
  sample.rows = calloc(sample.capacity + 1, sizeof(int64_t));
  sample.weights = calloc(sample.capacity + 1, sizeof(double));
  skf_status status = draw_entries(ctx, size, design, seed, sample, op);
  free(sample.rows);
  free(sample.weights);
  return status;
}

skf_status skf_operator_read_entries(skf_context *ctx, const skf_operator *op, int64_t *indices,
                                     double *weights) {
  SKF_TRY(skf_call_begin(ctx));
  if (!op || !only_picks(op))
    return skf_fail(ctx, SKF_INVALID_ARGUMENT, "this operator does not just pick entries");
  const skf_picked_rows *rows = op->own;
  for (int64_t i = 0; i < op->info.rows; i++) {
    if (indices) indices[i] = rows->indices[i];
    if (weights) weights[i] = skf_abs_square(rows->factors[i]);
  }
  return SKF_OK;
}
