/* Members too large for the batch kernels go to the single problem's solver. Neighbours that differ
 * only in B go together, as the right-hand sides of one problem. */
#include <string.h>

#include "core/matrix.h"
#include "lstsq/batched.h"

/* A member's rows, gathered a block at a time in every read. */
typedef struct {
  skf_source source;
  const skf_batch_job *job;
  const skf_member *member;
} member_source;

static skf_status read_member(skf_source *source, skf_visitor visit, void *user) {
  const member_source *self = (const member_source *)source;
  skf_context *ctx = source->engine->ctx;
  int64_t rows = self->member->rows, step = skf_rows_at_once(ctx, self->job, self->member);
  for (int64_t first = 0; first < rows; first += step) {
    skf_mark mark = skf_scratch_mark(ctx);
    skf_rows block;
    SKF_TRY(skf_gather_rows(ctx, self->job, self->member, first, skf_min(step, rows - first),
                            source->engine->ops->memory, &block));
    SKF_TRY(visit(user, &block));
    skf_scratch_rewind(ctx, mark);
  }
  return SKF_OK;
}

/* Treats the member as tall, whatever its shape. */
static skf_status solve_in_blocks(skf_engine *engine, const skf_batch_job *job,
                                  const skf_member *member, const skf_problem *problem,
                                  skf_matrix x, skf_outcome *outcome) {
  member_source rows = {{.engine = engine,
                         .rows = member->rows,
                         .unknowns = member->unknowns,
                         .targets = member->targets,
                         .dtype = job->a.dtype,
                         .budget = engine->ctx->tuning.budget / 2,
                         .rereadable = true,
                         .weighted = member->weights.data || member->list_weights,
                         .read = read_member},
                        job,
                        member};
  *outcome = (skf_outcome){.minimum_norm = true};
  return skf_solve_source(&rows.source, problem, x, outcome);
}

static skf_status solve_rows(skf_engine *engine, const skf_batch_job *job, const skf_member *member,
                             skf_problem *problem, skf_matrix x, skf_outcome *outcome) {
  skf_context *ctx = engine->ctx;
  bool wide = member->rows < member->unknowns;
  bool in_place = skf_view_rows(job, member, &problem->rows);
  bool in_blocks = !wide && !in_place && member->rows > skf_rows_at_once(ctx, job, member);
  if (in_blocks) return solve_in_blocks(engine, job, member, problem, x, outcome);
  if (wide && problem->triangle.data) {
    /* Only a tall problem has an R, and a singular one only by Householder. */
    skf_problem as_tall = *problem;
    as_tall.method = SKF_METHOD_QR;
    skf_status status = solve_in_blocks(engine, job, member, &as_tall, x, outcome);
    if (status != SKF_NOT_CONVERGED) SKF_TRY(status);
  }
  if (wide) problem->triangle.data = NULL;
  if (!in_place)
    SKF_TRY(skf_gather_rows(ctx, job, member, 0, member->rows, job->a.memory, &problem->rows));
  return skf_solve_problem(ctx, engine, problem, x, outcome);
}

/* What a run of members gets, in host memory. Their right-hand sides lie side by side. */
typedef struct {
  skf_matrix x, standard_errors, r;
  double *residual_norms;
  skf_outcome outcome;
} answers;

static skf_status open_answers(skf_context *ctx, const skf_batch_job *job, const skf_member *run,
                               answers *got) {
  int64_t n = run->unknowns, k = run->targets;
  *got = (answers){0};
  SKF_TRY(skf_scratch_matrix(ctx, SKF_HOST, n, k, job->a.dtype, &got->x));
  if (run->standard_errors.data)
    SKF_TRY(
        skf_scratch_matrix(ctx, SKF_HOST, n, k, job->standard_errors.dtype, &got->standard_errors));
  if (run->r.data) SKF_TRY(skf_scratch_matrix(ctx, SKF_HOST, n, n, job->a.dtype, &got->r));
  return skf_scratch_doubles(ctx, k, &got->residual_norms);
}

static void fill(skf_matrix m, double value) {
  for (int64_t col = 0; col < m.cols; col++)
    for (int64_t row = 0; row < m.rows; row++) skf_set(m, row, col, value + value * I);
}

static void answer_nothing(answers *got) {
  fill(got->x, NAN);
  fill(got->standard_errors, NAN);
  fill(got->r, NAN);
  for (int64_t j = 0; j < got->x.cols; j++) got->residual_norms[j] = NAN;
  got->outcome = (skf_outcome){.condition = NAN};
}

static void answer_without_rows(double ridge, answers *got) {
  fill(got->x, 0);
  fill(got->standard_errors, NAN);
  fill(got->r, 0);
  for (int64_t j = 0; j < got->r.cols; j++) skf_set(got->r, j, j, sqrt(ridge));
  got->outcome = (skf_outcome){.condition = 1, .minimum_norm = true};
}

/* Turns each row of R so that its diagonal entry is real and not negative. */
static void standardise(skf_matrix r) {
  for (int64_t i = 0; i < r.rows; i++) {
    double complex diagonal = skf_get(r, i, i);
    double size = cabs(diagonal);
    for (int64_t j = i + 1; size > 0 && j < r.cols; j++)
      skf_set(r, i, j, skf_get(r, i, j) * (conj(diagonal) / size));
    skf_set(r, i, i, size);
  }
}

/* Sets `count` entries of one of the job's arrays, if it is present. */
static skf_status repeat(skf_context *ctx, const void *value, size_t size, int64_t count,
                         skf_memory memory, void *array) {
  char *values;
  if (!array) return SKF_OK;
  SKF_TRY(skf_scratch(ctx, SKF_HOST, count * size, (void **)&values));
  for (int64_t i = 0; i < count; i++) memcpy(values + i * size, value, size);
  return skf_copy_bytes(ctx, values, SKF_HOST, array, memory, count * (int64_t)size);
}

/* `job` covers the members of the run. */
static skf_status store_answers(skf_context *ctx, const skf_batch_job *job, const skf_member *run,
                                const answers *got) {
  skf_memory memory = job->a.memory;
  int32_t rank = (int32_t)got->outcome.rank, minimum_norm = got->outcome.minimum_norm;
  SKF_TRY(skf_store_slice(ctx, got->x, &job->x, run->x));
  SKF_TRY(skf_store_slice(ctx, got->standard_errors, &job->standard_errors, run->standard_errors));
  for (int64_t index = 0; got->r.data && index < job->count; index++) {
    skf_located located;
    SKF_TRY(skf_locate_member(ctx, job, index, &located));
    SKF_TRY(skf_store_slice(ctx, got->r, &job->r, located.member.r));
  }
  SKF_TRY(repeat(ctx, &rank, sizeof rank, job->count, memory, job->ranks));
  SKF_TRY(repeat(ctx, &minimum_norm, sizeof minimum_norm, job->count, memory, job->minimum_norms));
  SKF_TRY(
      repeat(ctx, &got->outcome.condition, sizeof(double), job->count, memory, job->conditions));
  return repeat(ctx, got->residual_norms, run->targets * sizeof(double), 1, memory,
                job->residual_norms);
}

/* The first member of `job`, with the right-hand sides of all of them. */
static skf_status locate_run(skf_context *ctx, const skf_batch_job *job, skf_member *run) {
  skf_located located;
  SKF_TRY(skf_locate_member(ctx, job, 0, &located));
  *run = located.member;
  run->targets *= job->count;
  if (job->count == 1 || job->b.cols > 1) return SKF_OK;
  run->b.col_step = job->b.member_stride;
  run->x.col_step = job->x.member_stride;
  run->standard_errors.col_step = job->standard_errors.member_stride;
  return SKF_OK;
}

/* A batch has no error estimate, so an underdetermined member's condition must show what the
 * columns' lengths add to that. False if it leaves no digit. */
static bool cover_unscaled(const skf_member *run, skf_dtype dtype, skf_outcome *outcome) {
  if (!skf_is_underdetermined(run, outcome->used_rows, outcome->rank)) return true;
  double magnification = outcome->error_estimate / (skf_epsilon(dtype) * outcome->condition);
  outcome->condition = skf_unscaled_condition(outcome->condition, magnification);
  outcome->minimum_norm &= outcome->condition * skf_epsilon(dtype) < 1;
  return !skf_leaves_no_digit(outcome->condition);
}

static bool is_members_fault(skf_status status) {
  return status == SKF_NON_FINITE || status == SKF_INVALID_ARGUMENT;
}

/* Gives all of the job's members one status. If that is not SKF_OK beforehand, they fail with it.
 */
static skf_status solve_run(skf_engine *engine, const skf_batch_job *job, skf_status *status) {
  skf_context *ctx = engine->ctx;
  skf_mark mark = skf_scratch_mark(ctx);
  skf_member run;
  answers got;
  SKF_TRY(locate_run(ctx, job, &run));
  SKF_TRY(open_answers(ctx, job, &run, &got));
  skf_problem problem = {.ridge = run.ridge,
                         .standard_errors = got.standard_errors,
                         .triangle = got.r,
                         .residual_norms = got.residual_norms};
  if (!run.rows)
    answer_without_rows(run.ridge, &got);
  else if (*status == SKF_OK)
    *status = solve_rows(engine, job, &run, &problem, got.x, &got.outcome);
  if (skf_has_answer(*status) || *status == SKF_NOT_CONVERGED) standardise(got.r);
  if (skf_has_answer(*status) && !cover_unscaled(&run, job->a.dtype, &got.outcome))
    *status = SKF_NOT_CONVERGED;
  if (is_members_fault(*status))
    answer_nothing(&got);
  else if (skf_has_answer(*status))
    *status = skf_rank_status(&run, got.outcome.used_rows, got.outcome.rank);
  else if (*status != SKF_NOT_CONVERGED)
    return *status;
  SKF_TRY(store_answers(ctx, job, &run, &got));
  skf_scratch_rewind(ctx, mark);
  return SKF_OK;
}

/* Solves the job's members together, and if that fails, each half of them. `statuses` holds SKF_OK,
 * or the failure that all of them are known to share. */
static skf_status solve_halving(skf_engine *engine, const skf_batch_job *job, int32_t *statuses) {
  skf_status known = statuses[0], status = known;
  if (!job->count) return SKF_OK;
  SKF_TRY(solve_run(engine, job, &status));
  if (skf_has_answer(status) || known != SKF_OK || job->count == 1) {
    for (int64_t index = 0; index < job->count; index++) statuses[index] = status;
    return SKF_OK;
  }
  int64_t half = job->count / 2;
  skf_batch_job first = skf_job_range(job, 0, half);
  skf_batch_job second = skf_job_range(job, half, job->count - half);
  SKF_TRY(solve_halving(engine, &first, statuses));
  return solve_halving(engine, &second, statuses + half);
}

/* Sets each status to SKF_OK or to the member's fault, reading the shared design only once. */
static skf_status screen(skf_context *ctx, const skf_batch_job *job, int32_t *statuses) {
  skf_member design;
  skf_fault shared, own;
  SKF_TRY(locate_run(ctx, job, &design));
  design.targets = 0;
  SKF_TRY(skf_find_fault(ctx, job, &design, &shared));
  for (int64_t index = 0; index < job->count; index++) {
    statuses[index] = shared.status;
    if (shared.status != SKF_OK) continue;
    skf_located located;
    SKF_TRY(skf_locate_member(ctx, job, index, &located));
    located.member.unknowns = 0;
    located.member.weights.data = NULL;
    SKF_TRY(skf_find_fault(ctx, job, &located.member, &own));
    statuses[index] = own.status;
  }
  return SKF_OK;
}

/* After a failure, the runs between faulty members are solved apart. */
static skf_status solve_group(skf_engine *engine, const skf_batch_job *job, int32_t *statuses) {
  skf_status status = SKF_OK;
  SKF_TRY(solve_run(engine, job, &status));
  for (int64_t index = 0; index < job->count; index++) statuses[index] = status;
  if (skf_has_answer(status) || job->count == 1) return SKF_OK;
  SKF_TRY(screen(engine->ctx, job, statuses));
  for (int64_t first = 0, end = 0; first < job->count; first = end) {
    while (end < job->count && statuses[end] == statuses[first]) end++;
    skf_batch_job run = skf_job_range(job, first, end - first);
    SKF_TRY(solve_halving(engine, &run, statuses + first));
  }
  return SKF_OK;
}

/* Whether the members' columns follow one another at equal steps. */
static bool evenly_spaced(const skf_batch *batch) {
  if (!batch->data) return !skf_batch_present(batch);
  return batch->cols == 1 || batch->member_stride == batch->cols * batch->col_stride;
}

static int64_t members_at_once(const skf_context *ctx, const skf_batch_job *job) {
  if (!skf_job_shares_factor(job) || !evenly_spaced(&job->b) || !evenly_spaced(&job->x) ||
      !evenly_spaced(&job->standard_errors))
    return 1;
  /* B counts too if it has to be gathered. */
  bool in_place =
      job->b.row_stride == 1 || (job->b.cols == 1 ? job->b.member_stride : job->b.col_stride) == 1;
  int64_t entries = 16 * job->a.cols + (in_place ? 0 : skf_min(job->a.rows, 4096));
  return skf_max(ctx->tuning.budget / 8 / (entries * 16) / job->b.cols, 1);
}

skf_status skf_solve_large(skf_context *ctx, skf_engine *engine, const skf_batch_job *job,
                           int32_t *statuses) {
  int64_t most = members_at_once(ctx, job);
  for (int64_t first = 0; first < job->count; first++) {
    int64_t count = 0;
    while (count < skf_min(most, job->count - first) && statuses[first + count] == SKF_MEMBER_LARGE)
      count++;
    if (!count) continue;
    skf_batch_job group = skf_job_range(job, first, count);
    SKF_TRY(solve_group(engine, &group, statuses + first));
  }
  return SKF_OK;
}
