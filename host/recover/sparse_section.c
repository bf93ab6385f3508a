/* Runs the pursuits of a section: one for a given sparsity, or those that its searches ask for. */
#include "recover/sparse_section.h"

#include <stdlib.h>
#include <string.h>

#include "recover/fit.h"

enum { USUAL_ROUNDS = 100 };

skf_status skf_place_supports(const skf_recovery *problem, skf_supports supports, skf_matrix to) {
  skf_engine *engine = to.memory == SKF_HOST ? &problem->ctx->cpu : problem->engine;
  skf_placing placing = {.to = to, .rows = supports.rows, .joint = problem->joint};
  int64_t bytes = to.cols / problem->joint * supports.rows.pitch * (int64_t)sizeof(int64_t);
  SKF_TRY(skf_place_array(engine, supports.rows.indices, bytes, &placing.rows.indices));
  SKF_TRY(skf_in_memory(problem->ctx, to.memory, supports.values, &placing.values));
  return SKF_SELECT(engine, place, &placing);
}

/* Copies as much of one member's support as both hold, and pads the rest. */
static skf_status copy_support(const sections *self, const skf_supports *from, int64_t from_at,
                               const skf_supports *to, int64_t to_at) {
  int64_t length = skf_min(from->rows.length, to->rows.length);
  memcpy(rows_of(to, to_at), rows_of(from, from_at), length * sizeof(int64_t));
  memset(rows_of(to, to_at) + length, -1, (to->rows.length - length) * sizeof(int64_t));
  return skf_copy(self->problem.ctx, skf_row_range(values_of(self, from, from_at), 0, length),
                  skf_row_range(values_of(self, to, to_at), 0, length));
}

/* Copies of the fits that some members have kept. There are no lists if all are empty. */
static skf_status gather_fits(const sections *self, const int64_t *members, int64_t count,
                              skf_supports *fits) {
  const skf_recovery *problem = &self->problem;
  int64_t length = 0;
  for (int64_t turn = 0; turn < count; turn++)
    length = skf_max(length, self->searches[members[turn]].best * problem->model.width);
  *fits = (skf_supports){.rows = {NULL, length, length}};
  if (!length) return SKF_OK;
  SKF_TRY(skf_scratch_indices(problem->ctx, count * length, &fits->rows.indices));
  SKF_TRY(skf_scratch_matrix(problem->ctx, SKF_HOST, length, count * problem->joint, self->b.dtype,
                             &fits->values));
  for (int64_t turn = 0; turn < count; turn++)
    SKF_TRY(copy_support(self, &self->supports, members[turn], fits, turn));
  return SKF_OK;
}

static double block_energy(const sections *self, const skf_supports *supports, int64_t at,
                           int64_t block) {
  const int64_t width = self->problem.model.width;
  double energy = 0;
  for (int64_t i = block * width; i < (block + 1) * width; i++)
    energy +=
        skf_row_energy(&self->problem, values_of(self, supports, at), i, rows_of(supports, at)[i]);
  return energy;
}

/* Leaves those of a member's blocks in the judge's list, ascending. */
static void rank_energies(const sections *self, const skf_supports *supports, int64_t at,
                          int64_t blocks) {
  for (int64_t block = 0; block < blocks; block++)
    self->judge.energies[block] = block_energy(self, supports, at, block);
  qsort(self->judge.energies, blocks, sizeof(double), skf_by_first_double);
}

/* Whether the member's kept fit, once pruned, leaves no trace of further entries. */
static skf_status leaves_only_noise(const sections *self, int64_t at, bool *only_noise) {
  const skf_recovery *problem = &self->problem;
  const skf_search *search = &self->searches[at];
  const skf_map *map = problem->map;
  const int64_t width = problem->model.width;
  skf_mark mark = skf_scratch_mark(problem->ctx);
  skf_matrix x, residual, b = skf_col_range(self->b, at * problem->joint, problem->joint);
  skf_supports pruned;
  SKF_TRY(gather_fits(self, &at, 1, &pruned));
  *only_noise = !pruned.rows.indices;
  if (*only_noise) return SKF_OK;
  rank_energies(self, &pruned, 0, search->best);
  for (int64_t block = 0; block < search->best; block++)
    if (block_energy(self, &pruned, 0, block) < self->judge.energies[search->best - search->pruned])
      memset(pruned.rows.indices + block * width, -1, width * sizeof(int64_t));
  SKF_TRY(skf_new_block(problem->engine, map->cols, b.cols, b.dtype, &x));
  SKF_TRY(skf_new_block(problem->engine, map->rows, b.cols, b.dtype, &residual));
  SKF_TRY(skf_set_zero(problem->engine, x));
  SKF_TRY(skf_place_supports(problem, pruned, x));
  SKF_TRY(skf_find_residual(map, b, x, residual));
  SKF_TRY(skf_map_adjoint(map, residual, x));
  SKF_TRY(skf_on_host(problem->ctx, x, &x));
  *only_noise = skf_looks_like_noise(problem, x, search->pruned * width);
  skf_scratch_rewind(problem->ctx, mark);
  return SKF_OK;
}

/* Takes in the pursuit number `turn`, which was for member `at`. */
static skf_status take_result(const sections *self, int64_t at, const skf_pursued *result,
                              const skf_supports *found, int64_t turn) {
  const skf_recovery *problem = &self->problem;
  skf_search *search = &self->searches[at];
  skf_case *member = case_of(self, at);
  skf_attempt attempt = {result->residual, result->condition, self->judge.energies};
  member->iterations += result->rounds;
  if (self->judge.searching) rank_energies(self, found, turn, self->kept);
  if (!self->judge.searching || skf_weigh_attempt(problem, member, &attempt, search)) {
    self->results[at] = *result;
    SKF_TRY(copy_support(self, found, turn, &self->supports, at));
  }
  if (!self->judge.searching) {
    search->next = 0;
    return SKF_OK;
  }
  bool peaked = skf_has_peaked(problem, member, search);
  /* With nonzeros for over a third of the measurements, a pursuit finds nothing more. */
  if (peaked && 3 * self->kept * problem->model.width < problem->measurements)
    SKF_TRY(leaves_only_noise(self, at, &peaked));
  skf_advance_search(problem, member, peaked, search);
  return SKF_OK;
}

/* Runs the members that wait for the sparsity self->kept, each from the fit that it has kept. */
static skf_status try_sparsity(const sections *self, bool rough) {
  const skf_recovery *problem = &self->problem;
  skf_mark mark = skf_scratch_mark(problem->ctx);
  int64_t *waiting, count = 0;
  double *goals;
  SKF_TRY(skf_scratch_indices(problem->ctx, self->count, &waiting));
  SKF_TRY(skf_scratch_doubles(problem->ctx, self->count, &goals));
  for (int64_t at = 0; at < self->count; at++) {
    if (self->searches[at].next != self->kept || self->searches[at].climbing != rough) continue;
    goals[count] = problem->options.tolerance * case_of(self, at)->norm;
    waiting[count++] = at;
  }
  skf_chase chase = {&self->pattern, self->b, goals, skf_iteration_limit(problem, USUAL_ROUNDS),
                     .rough = rough};
  if (count < self->count) { /* so it is a batch, whose members have one column */
    SKF_TRY(skf_new_block(problem->engine, self->b.rows, count, self->b.dtype, &chase.b));
    skf_move move = {.from = self->b, .to = chase.b, .count = count};
    SKF_TRY(skf_place_array(problem->engine, waiting, count * (int64_t)sizeof *waiting,
                            &move.from_columns));
    SKF_TRY(SKF_SELECT(problem->engine, move, &move));
  }
  skf_pursued *results;
  skf_supports found;
  SKF_TRY(gather_fits(self, waiting, count, &chase.start));
  SKF_TRY(skf_pursue(problem, &chase, &results, &found));
  for (int64_t turn = 0; turn < count; turn++)
    SKF_TRY(take_result(self, waiting[turn], &results[turn], &found, turn));
  skf_scratch_rewind(problem->ctx, mark);
  return SKF_OK;
}

static bool comes_before(const skf_search *search, const skf_search *other) {
  if (!search->next || !other->next) return search->next;
  if (search->climbing != other->climbing) return search->climbing;
  return search->climbing ? search->next < other->next : search->next > other->next;
}

/* Members that want the same sparsity run together, so all climb before any comes down. */
skf_status skf_search_section(sections *self) {
  for (int64_t at = 0; at < self->count; at++) {
    const skf_case *member = case_of(self, at);
    self->searches[at] = self->judge.searching
                             ? skf_begin_search(&self->problem, member)
                             : (skf_search){.next = member->norm > 0 ? self->kept : 0};
    if (member->scale == 0) self->searches[at].next = 0;
    self->results[at] = (skf_pursued){.residual = member->norm};
  }
  for (;;) {
    const skf_search *first = self->searches;
    for (int64_t at = 1; at < self->count; at++)
      if (comes_before(&self->searches[at], first)) first = &self->searches[at];
    if (!first->next) return SKF_OK;
    self->kept = first->next;
    SKF_TRY(try_sparsity(self, first->climbing));
  }
}
