#include "solve/sparse.h"

#include <inttypes.h>
#include <math.h>
#include <sketchfit/iterative.h>

#include "io/sparse.h"
#include "solve/checkpoint.h"

bool must_be_held(const settings *s, const problem *p) {
  return array_is_sparse(&p->a) || s->method == SKF_METHOD_LSMR;
}

bool check_holding(const settings *s, const problem *p, failure *why) {
  if (must_be_held(s, p) && checkpoint_path(s))
    return REFUSE(why, "--checkpoint cannot go with a sparse A, or with --method lsmr");
  return s->method == SKF_METHOD_LSMR || (s->tolerance == 0 && !s->most_iterations) ||
         REFUSE(why, "--tolerance and --max-iterations need --method lsmr");
}

skf_status solve_held(skf_context *ctx, const settings *s, const array *a, const skf_matrix *b,
                      const skf_lstsq_options *options, skf_matrix *x, skf_lstsq_report *report,
                      int64_t *iterations) {
  skf_matrix dense = array_view(a);
  skf_csr csr = array_csr(a);
  if (s->method != SKF_METHOD_LSMR)
    return array_is_sparse(a) ? skf_lstsq_sparse(ctx, &csr, b, options, x, report)
                              : skf_lstsq(ctx, &dense, b, options, x, report);
  skf_iterative_options iterative = {
      .size = sizeof iterative, .tolerance = s->tolerance, .most_iterations = s->most_iterations};
  iterative.iterations = iterations;
  skf_operator *op;
  skf_status status = array_is_sparse(a) ? skf_operator_sparse(ctx, &csr, &op)
                                         : skf_operator_dense(ctx, &dense, &op);
  if (status == SKF_OK) status = skf_lstsq_operator(ctx, op, b, options, &iterative, x, report);
  skf_operator_destroy(op);
  return status;
}

/* An absent array stays absent. */
static skf_matrix column_of(const array *a, int64_t col) {
  skf_matrix view = array_view(a);
  if (a->data) view.data = a->data + col * array_stride(a, 1) * a->element.bytes;
  view.ld = view.layout == SKF_ROW_MAJOR ? view.cols : 0;
  view.cols = 1;
  return view;
}

static void fill_with_nan(const array *a, int64_t col) {
  for (int64_t row = 0; a->data && row < a->shape[0]; row++) {
    char *entry = a->data + (row * a->shape[1] + col) * a->element.bytes;
    for (int part = 0; part < (a->element.kind == 'c' ? 2 : 1); part++)
      if (fits_single_precision(a->element))
        ((float *)entry)[part] = NAN;
      else
        ((double *)entry)[part] = NAN;
  }
}

static void record_member(skf_context *ctx, const skf_lstsq_report *report, int64_t member,
                          solution *found) {
  ((int32_t *)found->statuses.data)[member] = report->status;
  ((int32_t *)found->ranks.data)[member] = (int32_t)report->rank;
  ((double *)found->conditions.data)[member] = report->condition;
  ((double *)found->residual_norms.data)[member] = report->residual_norm;
  found->deficient += report->status == SKF_RANK_DEFICIENT;
  found->not_shortest += skf_has_answer(report->status) && !report->minimum_norm;
  if (skf_has_answer(report->status)) return;
  if (!found->failed++) {
    found->status = report->status;
    set_failure(&found->first_failure, 1, "member %" PRId64 ": %s", member, skf_message(ctx));
  }
  if (has_report(report->status)) return;
  fill_with_nan(&found->x, member);
  fill_with_nan(&found->standard_errors, member);
}

bool solve_in_turn(skf_context *ctx, const settings *s, const problem *p, solution *found,
                   failure *why) {
  if (p->form == BATCH) return REFUSE(why, "a batch is solved exactly, not by --method lsmr");
  /* A fault in what all members share is bad input, not a failure of each. */
  TRY(check_finite(&p->a, why) && (p->member_weights || check_finite(&p->weights, why)));
  skf_lstsq_report whole = {.rows = p->rows, .cols = found->x.shape[0], .error_estimate = NAN};
  found->status = SKF_OK;
  for (int64_t member = 0; member < p->members; member++) {
    skf_matrix b = column_of(&p->b, member), x = column_of(&found->x, member);
    skf_matrix weights = column_of(&p->weights, p->member_weights ? member : 0);
    skf_matrix errors = column_of(&found->standard_errors, member);
    skf_lstsq_options options = solver_options(s);
    options.weights = weights.data ? &weights : NULL;
    options.intercept = s->intercept;
    options.standard_errors = errors.data ? &errors : NULL;
    skf_lstsq_report report = {.size = sizeof report};
    skf_status status = solve_held(ctx, s, &p->a, &b, &options, &x, &report, NULL);
    if (!has_report(status) && status != SKF_NON_FINITE) return explain_status(ctx, p, status, why);
    record_member(ctx, &report, member, found);
    if (!has_report(status)) continue;
    whole.seconds += report.seconds;
    whole.reads += report.reads;
    whole.method = report.method;
    whole.device = report.device;
    whole.device_index = report.device_index;
  }
  found->facts = json_of_members(&whole, false);
  add_member_counts(p, found);
  return true;
}
