#include "support/streams.h"

#include <stdlib.h>

skf_accumulator *accumulator_for(request asked) {
  skf_accumulator_options options = {
      .size = sizeof options, .intercept = asked.options.intercept, .method = asked.options.method};
  skf_accumulator *made;
  if (!CHECK_OK(skf_accumulator_create(context, asked.a.cols, asked.b.cols, asked.a.dtype, &options,
                                       &made)))
    abort();
  return made;
}

skf_status add_block(skf_accumulator *accumulator, request asked, int64_t first, int64_t count) {
  skf_matrix views[] = {asked.a, asked.b, asked.weights};
  for (int i = 0; i < 3; i++) {
    skf_matrix part = views[i] = skf_row_range(views[i], first, count);
    if (part.data && count && part.cols && !asked.from_host && backend != TEST_CPU)
      views[i] = placed(converted(part, part.dtype, part.layout, 1));
  }
  return skf_accumulator_add(context, accumulator, &views[0], &views[1],
                             views[2].data ? &views[2] : NULL);
}

void add_ragged(skf_accumulator *accumulator, request asked, int64_t first, int64_t count,
                int64_t most) {
  for (int64_t end = first + count; first < end; first += count) {
    count = skf_min(random_integer(0, most), end - first);
    asked.from_host = random_integer(0, 1);
    CHECK_OK(add_block(accumulator, asked, first, count));
  }
}

answer solve_accumulator(const skf_accumulator *accumulator, request asked) {
  int64_t n = asked.a.cols + (asked.options.intercept != 0), k = asked.b.cols;
  skf_matrix x = placed(padded_matrix(n, k, asked.a.dtype, asked.b.layout, 1));
  skf_matrix errors = placed(padded_matrix(n, k, skf_real_dtype(x.dtype), asked.a.layout, 0));
  skf_lstsq_options options = {.size = sizeof options,
                               .ridge = asked.options.ridge,
                               .standard_errors = asked.statistics ? &errors : NULL};
  answer got = {.report.size = sizeof got.report};
  got.status = skf_accumulator_solve(context, accumulator, &options, &x, &got.report);
  got.x = fetched(x);
  got.standard_errors = fetched(errors);
  return got;
}

static double weighted_length(request asked, skf_matrix m, int64_t col) {
  double length = 0;
  for (int64_t i = 0; i < m.rows; i++) {
    double root = asked.weights.data ? sqrt(creal(skf_get(asked.weights, i, 0))) : 1;
    length = hypot(length, root * (col < 0 ? 1 : cabs(skf_get(m, i, col))));
  }
  return length;
}

void check_like_lstsq(answer got, request asked) {
  asked.from_host = true;
  answer whole = solve_request(asked);
  if (!CHECK(skf_has_answer(whole.status)) || !CHECK_STATUS(got.status, whole.status)) return;
  const skf_lstsq_report *ours = &got.report, *theirs = &whole.report;
  CHECK(ours->rows == theirs->rows && ours->cols == theirs->cols && ours->rank == theirs->rank);
  CHECK(ours->residual_df == theirs->residual_df && ours->minimum_norm == theirs->minimum_norm);
  CHECK(ours->reads == 1 && ours->method == theirs->method);

  double epsilon = skf_epsilon(asked.a.dtype), difference = 0, length = 0, our_length = 0, size = 0;
  for (int64_t i = 0; i < got.x.rows; i++) {
    double unit = weighted_length(asked, asked.a, i - (asked.options.intercept != 0));
    unit = hypot(unit, sqrt(asked.options.ridge));
    for (int64_t j = 0; j < got.x.cols; j++) {
      difference = hypot(difference, unit * cabs(skf_get(got.x, i, j) - skf_get(whole.x, i, j)));
      length = hypot(length, unit * cabs(skf_get(whole.x, i, j)));
      our_length = hypot(our_length, unit * cabs(skf_get(got.x, i, j)));
    }
  }
  /* Each estimate is relative to its own x. */
  double our_bound = ours->error_estimate * our_length,
         their_bound = theirs->error_estimate * length;
  CHECK_AT_MOST(our_bound, 20 * their_bound);
  CHECK_AT_MOST(difference, 2 * (our_bound + their_bound));
  for (int64_t j = 0; j < asked.b.cols; j++) size += weighted_length(asked, asked.b, j) + length;
  double slack = 32 * epsilon * size + 1e-8 * theirs->residual_norm;
  CHECK_AT_MOST(fabs(ours->residual_norm - theirs->residual_norm), slack);

  for (int64_t i = 0; asked.statistics && i < got.x.rows; i++) {
    double error = creal(skf_get(got.standard_errors, i, 0));
    double wanted = creal(skf_get(whole.standard_errors, i, 0));
    if (CHECK(isnan(error) == isnan(wanted)) && !isnan(wanted))
      CHECK_AT_MOST(fabs(error / wanted - 1),
                    16 * epsilon * ours->condition + slack / theirs->residual_norm);
  }
}

void shrink_stream_blocks(void) {
  context->tuning.budget = 100 << 10;
  context->tuning.householder_bytes = 1;
}
