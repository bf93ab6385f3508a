#include "solve/solution.h"

#include <math.h>

#include "solve/sparse.h"

enum { MOST_SOLVED_TOGETHER = 64 };

static const element integers = {.kind = 'i', .bytes = 4}, doubles = {.kind = 'f', .bytes = 8};

bool create_outputs(const settings *s, const problem *p, solution *found, failure *why) {
  const array *b = &p->b;
  int64_t shape[] = {b->shape[0], b->shape[1], b->shape[2]};
  shape[p->form == BATCH] = p->cols + s->intercept;
  int dimensions = p->form == BATCH && b->dimensions == 1 ? 2 : b->dimensions;
  TRY(array_create(&found->x, element_of(input_dtype(p, INPUT_B)), dimensions, shape, why));
  element real = element_of(input_dtype(p, INPUT_WEIGHTS));
  if (s->statistics) TRY(array_create(&found->standard_errors, real, dimensions, shape, why));
  if (p->form == SINGLE_PROBLEM) return true;
  int64_t members[] = {p->members, b->shape[2]};
  return array_create(&found->statuses, integers, 1, members, why) &&
         array_create(&found->ranks, integers, 1, members, why) &&
         array_create(&found->conditions, doubles, 1, members, why) &&
         array_create(&found->residual_norms, doubles, dimensions == 3 ? 2 : 1, members, why);
}

/* The library knows the place, but not the file. */
bool explain_status(skf_context *ctx, const problem *p, skf_status status, failure *why) {
  TRY(check_weights(&p->weights, why));
  if (status == SKF_NON_FINITE)
    TRY(check_finite(&p->b, why) && check_finite(&p->weights, why) && check_finite(&p->a, why));
  return accept_status(ctx, status, why);
}

void add_member_counts(const problem *p, const solution *found) {
  json_object_set_new(found->facts, "members", json_integer(p->members));
  json_object_set_new(found->facts, "members_deficient", json_integer(found->deficient));
  json_object_set_new(found->facts, "members_failed", json_integer(found->failed));
  if (found->not_shortest)
    json_object_set_new(found->facts, "members_not_shortest", json_integer(found->not_shortest));
}

static void share_among_members(const problem *p, const skf_lstsq_report *report, solution *found) {
  for (int64_t i = 0; i < p->members; i++) {
    ((int32_t *)found->statuses.data)[i] = report->status;
    ((int32_t *)found->ranks.data)[i] = (int32_t)report->rank;
    ((double *)found->conditions.data)[i] = report->condition;
  }
  found->deficient = report->status == SKF_RANK_DEFICIENT ? p->members : 0;
  found->failed = skf_has_answer(report->status) ? 0 : p->members;
  found->not_shortest = found->failed || report->minimum_norm ? 0 : p->members;
  json_object_del(found->facts, "status");
  json_object_del(found->facts, "residual_norm");
  add_member_counts(p, found);
}

bool solve_together(skf_context *ctx, const settings *s, const problem *p,
                    const skf_accumulator *accumulator, solution *found, failure *why) {
  if (p->form == SHARED_DESIGN)
    TRY(array_create(&found->error_estimates, doubles, 1, &p->members, why));
  skf_matrix b = array_view(&p->b), weights = array_view(&p->weights);
  skf_matrix x = array_view(&found->x), errors = array_view(&found->standard_errors);
  skf_lstsq_options options = solver_options(s);
  options.weights = weights.data ? &weights : NULL;
  options.intercept = s->intercept;
  options.standard_errors = errors.data ? &errors : NULL;
  options.residual_norms = (double *)found->residual_norms.data;
  options.error_estimates = (double *)found->error_estimates.data;
  skf_lstsq_report report = {.size = sizeof report};
  int64_t iterations = -1;
  if (accumulator) options.method = SKF_METHOD_EXACT; /* one pass is as cheap as any draw */
  found->status = accumulator ? skf_accumulator_solve(ctx, accumulator, &options, &x, &report)
                              : solve_held(ctx, s, &p->a, &b, &options, &x, &report, &iterations);
  if (!has_report(found->status)) return explain_status(ctx, p, found->status, why);
  found->facts = json_of_solve(&report, s->check);
  if (iterations >= 0) json_object_set_new(found->facts, "iterations", json_integer(iterations));
  if (p->form == SHARED_DESIGN) share_among_members(p, &report, found);
  return true;
}

bool solve_accumulated(skf_context *ctx, const settings *s, const problem *p,
                       const skf_accumulator *accumulator, solution *found, failure *why) {
  problem shapes = *p;
  shapes.a.data = shapes.b.data = shapes.weights.data = NULL;
  return create_outputs(s, p, found, why) &&
         solve_together(ctx, s, &shapes, accumulator, found, why);
}

/* B, X, the standard errors or each member's own weights. */
static skf_batch by_member(const problem *p, const array *a) {
  if (p->form == SHARED_DESIGN) return skf_batch_columns(array_view(a));
  skf_batch batch =
      skf_batch_array(a->data, a->shape[0], a->shape[1], a->shape[2],
                      a->fortran_order ? SKF_COLUMN_MAJOR : SKF_ROW_MAJOR, array_dtype(a));
  batch.row_stride += a->gap;
  return batch;
}

static skf_batch shared(const array *a) { return skf_batch_strided(array_view(a), 0); }

json_t *json_of_members(const skf_lstsq_report *report, bool checked) {
  json_t *facts = json_of_solve(report, checked);
  static const char *const varying[] = {"status", "rank", "condition", "residual_norm",
                                        "residual_df"};
  for (size_t i = 0; i < sizeof varying / sizeof *varying; i++) json_object_del(facts, varying[i]);
  return facts;
}

static json_t *json_of_batch(const problem *p, const skf_batched_report *batch, bool checked) {
  skf_lstsq_report report = {.rows = p->rows,
                             .cols = p->cols,
                             .error_estimate = NAN,
                             .seconds = batch->seconds,
                             .check_difference = batch->check_difference,
                             .check_backward_error = batch->check_backward_error,
                             .device = batch->device,
                             .device_index = batch->device_index};
  json_t *facts = json_of_members(&report, checked);
  json_object_set_new(facts, "reads", json_null());
  return facts;
}

static void count_not_shortest(const problem *p, solution *found) {
  const int32_t *statuses = (int32_t *)found->statuses.data;
  const int32_t *minimum_norms = (int32_t *)found->minimum_norms.data;
  for (int64_t i = 0; i < p->members; i++)
    found->not_shortest += !minimum_norms[i] && skf_has_answer(statuses[i]);
}

static bool solve_by_member(skf_context *ctx, const settings *s, problem *p, solution *found,
                            failure *why) {
  if (must_be_held(s, p)) return solve_in_turn(ctx, s, p, found, why);
  if (s->count)
    return REFUSE(why, "a batch is solved exactly, so it takes no --count; that needs --method "
                       "sketch or sample, and one A with one set of weights");
  if (s->intercept && s->ridge > 0)
    return REFUSE(why,
                  "a batch cannot take both --intercept and --ridge; centre the data, or add a "
                  "column of ones, which the ridge then shrinks too");
  /* A fault in what all members share is bad input, not a failure of each. */
  if (p->form == SHARED_DESIGN) TRY(check_finite(&p->a, why));
  if (!p->member_weights) TRY(check_finite(&p->weights, why));
  if (s->intercept) TRY(add_column_of_ones(p, why));
  TRY(array_create(&found->minimum_norms, integers, 1, &p->members, why));
  skf_batch a = p->form == BATCH ? by_member(p, &p->a) : shared(&p->a);
  skf_batch weights = p->member_weights ? by_member(p, &p->weights) : shared(&p->weights);
  skf_batch b = by_member(p, &p->b), x = by_member(p, &found->x);
  skf_batch errors = by_member(p, &found->standard_errors);
  skf_batched_options options = {.size = sizeof options,
                                 .weights = weights.data ? &weights : NULL,
                                 .ridge = s->ridge,
                                 .check = s->check,
                                 .statuses = (int32_t *)found->statuses.data,
                                 .ranks = (int32_t *)found->ranks.data,
                                 .minimum_norms = (int32_t *)found->minimum_norms.data,
                                 .conditions = (double *)found->conditions.data,
                                 .residual_norms = (double *)found->residual_norms.data,
                                 .standard_errors = errors.data ? &errors : NULL};
  skf_batched_report report = {.size = sizeof report};
  found->status = skf_lstsq_batched(ctx, p->members, &a, &b, &options, &x, &report);
  if (!report.complete) return explain_status(ctx, p, found->status, why);
  if (report.failed) TRY(check_weights(&p->weights, why));
  found->deficient = report.deficient;
  found->failed = report.failed;
  count_not_shortest(p, found);
  found->facts = json_of_batch(p, &report, s->check);
  add_member_counts(p, found);
  return true;
}

/* One solve serves a shared design with shared weights, and has more to report. But the batch
 * solver is made for very many members, and lets one with NaN fail alone. */
bool find_solution(skf_context *ctx, const settings *s, problem *p, solution *found, failure *why) {
  TRY(create_outputs(s, p, found, why));
  if (p->form == BATCH || p->member_weights) return solve_by_member(ctx, s, p, found, why);
  if (p->form == SINGLE_PROBLEM || (s->intercept && s->ridge > 0))
    return solve_together(ctx, s, p, NULL, found, why);
  if (p->members <= MOST_SOLVED_TOGETHER || s->method != SKF_METHOD_EXACT ||
      array_is_sparse(&p->a)) {
    bool solved = solve_together(ctx, s, p, NULL, found, why);
    if (found->status != SKF_NON_FINITE || s->count) return solved;
    array_free(&found->error_estimates);
  }
  return solve_by_member(ctx, s, p, found, why);
}

void solution_free(solution *found) {
  array *arrays[] = {
      &found->x,          &found->standard_errors, &found->statuses,        &found->ranks,
      &found->conditions, &found->residual_norms,  &found->error_estimates, &found->minimum_norms};
  for (size_t i = 0; i < sizeof arrays / sizeof(array *); i++) array_free(arrays[i]);
  json_decref(found->facts);
}
