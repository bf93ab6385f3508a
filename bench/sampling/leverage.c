/* Exact leverage. The waves that A was made from are an orthogonal basis, and give the truth. */
#include "devices/entries.h"
#include "sampling/sampling.h"

void bench_make_leverage(bench_problem *problem) {
  problem->sampling.output = bench_new_doubles(problem->machine, 1, problem->spec.rows, 1);
}

const char *bench_our_leverage(bench_problem *problem) {
  skf_matrix a = bench_view(problem->groups->given.a, 0);
  skf_matrix scores = bench_view(problem->sampling.output, 0);
  skf_scores_report report = {.size = sizeof report};
  problem->status = skf_scores(problem->machine->ctx, &a, NULL, &scores, &report);
  problem->report.reads = report.reads;
  return bench_complaint(problem);
}

/* The row norms of the basis are left out of its time. */
const char *bench_lapack_leverage(bench_problem *problem) {
  return problem->machine->device->qr_basis(problem->groups->spare_a);
}

static double true_leverage(const bench_problem *problem, int64_t row) {
  int64_t rows = problem->spec.rows;
  double sum = 0;
  for (int64_t col = 0; col < problem->spec.cols; col++) {
    double angle = bench_wave_angle(problem->groups->directions[col], row, rows);
    sum += pow(cos(angle) + sin(angle), 2);
  }
  return sum / rows;
}

/* A score is the sum of a row's entries, each raised to `power`. A true score of 0 is possible, so
 * errors are relative to the mean score. */
static bench_errors score_errors(const bench_problem *problem, bench_stack found, int power) {
  const double *entries = found.data;
  double worst = 0, mean = (double)problem->spec.cols / found.rows;
  for (int64_t row = 0; row < found.rows; row += bench_checked_step(found.rows)) {
    double score = 0;
    for (int64_t col = 0; col < found.cols; col++)
      score += pow(entries[col * found.rows + row], power);
    worst = isnan(score) ? INFINITY : fmax(worst, fabs(score - true_leverage(problem, row)) / mean);
  }
  return (bench_errors){worst, NAN, NAN};
}

bench_errors bench_check_scores(bench_problem *problem) {
  return score_errors(problem, bench_on_host(problem->machine, problem->sampling.output), 1);
}

bench_errors bench_check_basis(bench_problem *problem) {
  return score_errors(problem, problem->groups->spare_a, 2);
}
