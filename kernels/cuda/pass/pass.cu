/* Sets a pass up, and chooses a route for each block of rows. In real columns:
 *
 *   no P    to 256  one read, by sum_whole_rows
 *           more    one read by sum_panels, and one by sum_wide_gradient
 *   with P  to 64   one read, by sum_whole_rows
 *           more    solve_rows writes chunks of [Q E], which go on as if there were no P
 *
 * Each further MOST_SIDES right-hand sides cost one more read. */
#include "cuda/pass/pass.h"

#include "cuda/pass/inputs.cuh"
#include "cuda/pass/routes.h"
#include "cuda/transfer.h"

namespace skf {
namespace {

struct PassState {
  skf_pass pass;
  Problem problem; /* with no rows */
  Totals totals;
  int64_t unweighted_rows;
};

Columns columns_of(skf_matrix m) {
  int64_t entry = skf_entry_bytes(m.dtype), parts = skf_parts(m.dtype);
  Columns columns = {};
  columns.data = static_cast<const char *>(m.data);
  columns.count = m.data ? (int)(m.cols * parts) : 0;
  columns.real_bytes = (int)(entry / parts);
  columns.by_rows = m.layout == SKF_ROW_MAJOR && m.ld > 1;
  columns.split = parts == 2 && !columns.by_rows;
  columns.row_step = skf_row_step(m) * entry;
  /* The step to a column that does not exist must not pass for a bad alignment. */
  columns.entry_step = columns.by_rows ? columns.real_bytes : m.cols > 1 ? m.ld * entry : 0;
  return columns;
}

/* Takes the right-hand sides a few at a time, and the Gram matrix along with the first few. */
skf_status sum_directly(skf_device_state *state, const Problem &problem, Destination to,
                        bool coarse) {
  for (int first = 0; first < problem.sides || to.gram; first += MOST_SIDES) {
    Problem part = side_range(problem, first);
    if (coarse && to.gram) {
      SKF_TRY(sum_coarsely(state, part, to));
    } else if (fits_whole_rows(state, part)) {
      SKF_TRY(sum_whole_rows(state, part, to));
    } else {
      if (to.gram) SKF_TRY(sum_panels(state, part, to));
      if (part.sides) SKF_TRY(sum_wide_gradient(state, part, to));
    }
    to.gram = nullptr;
    to.sides += part.sides * side_length(problem.groups());
  }
  return SKF_OK;
}

skf_status solve_then_sum(skf_device_state *state, const Problem &problem, Destination to) {
  ScratchScope scope(state);
  int64_t width = (int64_t)problem.unknowns + problem.sides;
  int64_t chunk = skf_max(to.budget / 4 * 3 / (width * (int64_t)sizeof(double)) / 16 * 16, 16);
  chunk = skf_min(even_solve_rows(state, chunk), skf_round_up(problem.rows, 16));
  to.budget /= 4;
  skf_matrix solved;
  SKF_TRY(scratch_matrix(state, chunk, width, SKF_FLOAT64, &solved));

  Problem plain = {};
  plain.a = columns_of(skf_col_range(solved, 0, problem.unknowns));
  plain.b = columns_of(skf_col_range(solved, problem.unknowns, problem.sides));
  plain.unknowns = problem.unknowns;
  plain.padded = problem.padded;
  plain.sides = problem.sides;
  for (int64_t first = 0; first < problem.rows; first += chunk) {
    Problem part = row_range(problem, first, chunk);
    plain.rows = part.rows;
    SKF_TRY(solve_rows(state, part, static_cast<double *>(solved.data), chunk));
    SKF_TRY(sum_directly(state, plain, to, false));
  }
  return SKF_OK;
}

skf_status begin_pass(skf_device_state *state, PassState *self) {
  const skf_pass &pass = self->pass;
  Problem &problem = self->problem;
  int64_t parts = skf_parts(pass.x.dtype);
  if (skf_max(pass.unknowns, pass.x.cols) * parts > INT32_MAX / 16)
    return SKF_CUDA_FAIL(SKF_INVALID_ARGUMENT, "too many columns or right-hand sides for a GPU");
  problem.unknowns = (int)(pass.unknowns * parts);
  problem.padded = (int)skf_round_up(problem.groups() * GROUP, BAND);
  problem.sides = (int)(pass.x.cols * parts);

  InputJob job = {};
  job.targets = (int)(pass.targets * parts);
  job.padded = problem.padded;
  job.sides = problem.sides;
  int64_t grams = pass.kind == SKF_PASS_GRADIENT ? 0 : gram_length(problem.groups());
  job.total_count = COUNTERS + grams + problem.sides * side_length(problem.groups());
  SKF_TRY(scratch(state, job.total_count, &job.totals));
  self->totals = {grams ? job.totals + COUNTERS : nullptr, job.totals + COUNTERS + grams,
                  job.totals};
  SKF_TRY(scratch(state, (int64_t)problem.padded * problem.sides, &job.x));
  problem.x = job.x;
  if (pass.scale) {
    SKF_TRY(scratch(state, problem.padded + problem.sides, &job.scale));
    problem.scale = job.scale;
    problem.target_scale = job.scale + problem.padded;
  }
  int64_t squares = pass.preconditioner.data ? triangular_index(0, problem.padded / BAND) : 0;
  if (squares) SKF_TRY(scratch(state, 2 * squares * SQUARE_LENGTH, &job.triangle));
  problem.triangle = reinterpret_cast<const double2 *>(job.triangle);

  ScratchScope scope(state);
  SKF_TRY(on_device(state, pass.x, &job.given_x));
  SKF_TRY(on_device(state, pass.preconditioner, &job.given_p));
  SKF_TRY(on_device(state, pass.scale, pass.unknowns + pass.targets, &job.given_scale));
  int64_t items = skf_max(job.total_count, 2 * squares * SQUARE_LENGTH);
  return launch(state, prepare_inputs, striding_grid(state, items, INPUT_THREADS), INPUT_THREADS, 0,
                job);
}

skf_status add_rows(skf_device_state *state, PassState *self, const skf_rows &rows) {
  Problem problem = self->problem;
  problem.a = columns_of(rows.a);
  problem.b = columns_of(rows.b);
  problem.weights = columns_of(rows.weights);
  problem.rows = rows.a.rows;
  problem.lead = rows.lead == SKF_LEAD_NONE ? 0 : (int)skf_parts(rows.a.dtype);
  problem.lead_value = rows.lead == SKF_LEAD_ONES;
  if (!problem.rows) return SKF_OK;
  if (!rows.penalty) {
    if (problem.weights.count)
      SKF_TRY(count_used_rows(state, problem, self->totals.counts));
    else
      self->unweighted_rows += problem.rows;
  }
  Destination to = {self->totals.gram, self->totals.sides, self->pass.budget};
  if (problem.triangle && !fits_whole_rows(state, side_range(problem, 0)))
    return solve_then_sum(state, problem, to);
  return sum_directly(state, problem, to, self->pass.kind == SKF_PASS_COARSE);
}

} // namespace
} // namespace skf

skf_status skf_cuda_pass_begin(skf_device_state *state, const skf_pass *pass) {
  skf::PassState *self = nullptr;
  SKF_TRY(skf::scratch(state, 1, &self, SKF_HOST));
  *self = {*pass, {}, {}, 0};
  state->pass = self;
  return skf::begin_pass(state, self);
}

skf_status skf_cuda_pass_rows(skf_device_state *state, const skf_rows *rows) {
  return skf::add_rows(state, static_cast<skf::PassState *>(state->pass), *rows);
}

skf_status skf_cuda_pass_end(skf_device_state *state) {
  const auto *self = static_cast<skf::PassState *>(state->pass);
  skf::ScratchScope scope(state);
  return skf::write_outputs(state, self->pass, self->problem, self->totals, self->unweighted_rows);
}
