/* Jobs, against LAPACK on rows that the test draws and gathers for itself. */
#include <stdlib.h>

#include "core/numbers.h"
#include "support/draws.h"
#include "support/hooks.h"
#include "support/reference.h"
#include "support/solving.h"

/* Noise of unit size about a random fit. */
static skf_job_data random_data(int64_t rows, int64_t n, int64_t k, skf_dtype dtype) {
  skf_matrix a = random_matrix(rows, n, dtype);
  skf_matrix b = residual_of(a, random_matrix(rows, k, dtype), random_matrix(n, k, dtype));
  return (skf_job_data){.a = a, .b = converted(b, dtype, SKF_COLUMN_MAJOR, 0)};
}

static skf_job_data placed_data(skf_job_data host) {
  return (skf_job_data){placed(host.a), placed(host.b),
                        host.weights.data ? placed(host.weights) : host.weights};
}

/* With every output, in host memory. */
static skf_job new_job(const skf_job_data *data, const skf_group *groups, int64_t count,
                       int64_t replicates) {
  int64_t n = data->a.cols, k = data->b.cols;
  skf_job job = {.size = sizeof job,
                 .data = data,
                 .design = {groups, count},
                 .seed = 7,
                 .replicates = replicates,
                 .each = padded_matrix(replicates, n * k, data->a.dtype, SKF_ROW_MAJOR, 1),
                 .statuses = new_matrix(replicates, 1, SKF_FLOAT32).data};
  skf_matrix *outputs[] = {&job.x, &job.mean, &job.deviations, &job.lower, &job.upper};
  for (int i = 0; i < 5; i++) *outputs[i] = new_matrix(n, k, data->a.dtype);
  return job;
}

static skf_job_result run_one(const skf_job *job, skf_status wanted) {
  skf_job_result result = {.size = sizeof result};
  CHECK_STATUS(skf_run_jobs(context, 1, job, &result), wanted);
  CHECK(result.status == wanted);
  return result;
}

static double weight_of(skf_job_data data, int64_t row) {
  return data.weights.data ? creal(skf_get(data.weights, row, 0)) : 1;
}

/* One replicate's weighted rows, over those of the ridge. */
static skf_matrix gathered(skf_job_data data, skf_matrix from, test_draw draw, int64_t replicate,
                           double ridge) {
  int64_t first = draw.starts[replicate], count = draw.starts[replicate + 1] - first;
  skf_matrix rows = zero_matrix(count + data.a.cols, from.cols, skf_work_dtype(from.dtype));
  for (int64_t j = 0; j < from.cols; j++) {
    for (int64_t i = 0, at = first; i < count; i++, at++)
      skf_set(rows, i, j,
              sqrt(draw.weights[at] * weight_of(data, draw.rows[at])) *
                  skf_get(from, draw.rows[at], j));
    if (from.data == data.a.data) skf_set(rows, count + j, j, sqrt(ridge));
  }
  return rows;
}

static double true_residual(skf_job_data data, skf_matrix x) {
  skf_matrix r = residual_of(data.a, data.b, x);
  double norm = 0;
  for (int64_t i = 0; i < r.rows; i++)
    norm = hypot(norm, sqrt(weight_of(data, i)) * frobenius_norm(skf_row_range(r, i, 1)));
  return norm;
}

/* `data` is on the host, and `groups` has the scores that the job should have used. */
static void check_job(const skf_job *job, const skf_job_result *result, skf_job_data data,
                      const skf_group *groups) {
  int64_t n = data.a.cols, k = data.b.cols, rank;
  double tolerance = 512 * skf_epsilon(data.a.dtype);
  test_draw draw =
      draw_design(groups, job->design.count,
                  (skf_draw_options){.seed = job->seed, .replicates = job->replicates});
  skf_matrix each = fetched(job->each), mean = zero_matrix(n, k, skf_work_dtype(each.dtype));
  for (int64_t r = 0; r < job->replicates; r++) {
    skf_matrix wanted = gelsd_solution(gathered(data, data.a, draw, r, job->ridge),
                                       gathered(data, data.b, draw, r, 0), 1e-12, &rank);
    skf_matrix got = new_matrix(n, k, mean.dtype);
    for (int64_t at = 0; at < n * k; at++) {
      skf_set(got, at / k, at % k, skf_get(each, r, at));
      skf_set(mean, at / k, at % k,
              skf_get(mean, at / k, at % k) + skf_get(wanted, at / k, at % k) / job->replicates);
    }
    CHECK_AT_MOST(relative_error(got, wanted), tolerance);
  }
  CHECK(result->used == job->replicates && !result->lost_rank && !result->failed);
  CHECK(result->drawn_rows == (double)draw.total / (double)job->replicates);
  CHECK_AT_MOST(relative_error(fetched(job->x), mean), tolerance);
  CHECK_AT_MOST(fabs(result->residual_norm / true_residual(data, fetched(job->x)) - 1), 1e-12);
}

TEST(replicates_match_lapack) {
  for (int trial = 0; trial < trial_count(48, 8); trial++) {
    describe_case("trial %d", trial);
    seed_random(trial);
    skf_dtype dtype = trial % 4;
    skf_job_data data = random_data(240, random_integer(1, 5), random_integer(1, 2), dtype);
    data.a = converted(data.a, dtype, random_integer(0, 1), random_integer(0, 2));
    if (trial % 3)
      data.weights = converted(spread_scores(240, 1), skf_real_dtype(dtype), SKF_ROW_MAJOR, 1);
    skf_group whole = {.outcomes = 240, .count = 70, .rule = trial / 4 % 2}, groups[2];
    if (random_integer(0, 1)) whole.scores = spread_scores(240, 1);
    CHECK_OK(skf_split_fixed(context, &whole, random_integer(0, 20), groups));
    skf_job_data given = random_integer(0, 1) ? placed_data(data) : data;
    skf_job job = new_job(&given, groups, 2, random_integer(1, 6));
    job.ridge = trial % 5 ? 0 : 30;
    job.check = trial % 2;
    job.x = placed(job.x);
    if (trial % 3 == 1) job.each = converted(job.each, dtype, SKF_COLUMN_MAJOR, 0);
    if (random_integer(0, 1)) job.each = placed(job.each);
    skf_job_result result = run_one(&job, SKF_OK);
    check_job(&job, &result, data, groups);
    CHECK(isnan(result.check_backward_error) == !job.check);
    free_matrices();
  }
}

TEST(parts_are_stacked_and_scored_together) {
  skf_job_data data = random_data(300, 4, 1, SKF_FLOAT64), parts[2];
  data.weights = spread_scores(300, 1);
  for (int64_t i = 0; i < 100; i++) skf_set(data.weights, i, 0, 1);
  parts[0] = (skf_job_data){.a = skf_row_range(data.a, 0, 100), .b = skf_row_range(data.b, 0, 100)};
  parts[1] = placed_data((skf_job_data){
      converted(skf_row_range(data.a, 100, 200), SKF_FLOAT64, SKF_ROW_MAJOR, 0),
      converted(skf_row_range(data.b, 100, 200), SKF_FLOAT64, SKF_ROW_MAJOR, 2),
      converted(skf_row_range(data.weights, 100, 200), SKF_FLOAT64, SKF_ROW_MAJOR, 1)});
  for (int with_target = 0; with_target < 2; with_target++) {
    skf_matrix rooted = new_matrix(300, 4 + with_target, SKF_FLOAT64);
    for (int64_t i = 0; i < 300; i++)
      for (int64_t j = 0; j < rooted.cols; j++)
        skf_set(rooted, i, j,
                sqrt(weight_of(data, i)) * skf_get(j < 4 ? data.a : data.b, i, j % 4));
    skf_group groups[] = {{.outcomes = 100, .count = 30},
                          {.outcomes = 100, .count = 20, .first_row = 100, .block_rows = 2}};
    skf_job job = new_job(parts, groups, 2, 3);
    job.parts = 2;
    job.scoring = (const skf_scoring[]){SKF_SCORING_NORM, SKF_SCORING_LEVERAGE};
    job.score_target = with_target;
    skf_job_result result = run_one(&job, SKF_OK);
    skf_matrix basis = orthonormal_basis(rooted);
    for (int group = 0; group < 2; group++) groups[group].scores = new_matrix(100, 1, SKF_FLOAT64);
    for (int64_t i = 0; i < 100; i++) {
      skf_set(groups[0].scores, i, 0, pow(frobenius_norm(skf_row_range(rooted, i, 1)), 2));
      skf_set(groups[1].scores, i, 0, pow(frobenius_norm(skf_row_range(basis, 100 + 2 * i, 2)), 2));
    }
    check_job(&job, &result, data, groups);
  }
}

TEST(spread_is_that_of_the_replicates) {
  enum { REPLICATES = 42 };
  skf_job_data data = random_data(100, 2, 1, SKF_COMPLEX128);
  skf_job job = new_job(&data, &(skf_group){.outcomes = 100, .count = 12}, 1, REPLICATES);
  job.confidence = 0.9;
  run_one(&job, SKF_OK);
  for (int at = 0; at < 4; at++) {
    double values[REPLICATES], mean = 0, squares = 0;
    for (int r = 0; r < REPLICATES; r++) {
      values[r] = ((double *)skf_address(job.each, r, 0))[at];
      mean += values[r] / REPLICATES;
    }
    for (int r = 0; r < REPLICATES; r++) squares += pow(values[r] - mean, 2) / (REPLICATES - 1);
    qsort(values, REPLICATES, sizeof *values, skf_by_first_double);
    CHECK_AT_MOST(fabs(((double *)job.deviations.data)[at] - sqrt(squares)), 1e-13);
    CHECK_AT_MOST(fabs(((double *)job.lower.data)[at] - 0.95 * values[2] - 0.05 * values[3]),
                  1e-13);
    CHECK_AT_MOST(fabs(((double *)job.upper.data)[at] - 0.05 * values[38] - 0.95 * values[39]),
                  1e-13);
  }
}

/* Without its scale, the second design would be off by a factor of 2, and the third by 1.7. */
TEST(bootstrap_finds_the_classical_standard_errors) {
  const int64_t rows = backend == TEST_EMULATED ? 200 : 2000;
  const double tolerance = backend == TEST_EMULATED ? 0.35 : 0.12;
  skf_job_data data = random_data(rows, 2, 1, SKF_FLOAT64);
  const skf_group designs[] = {{.outcomes = rows, .count = rows},
                               {.outcomes = rows, .count = rows / 4},
                               {.outcomes = rows, .count = rows / 4, .rule = SKF_RULE_BERNOULLI}};
  for (int design = 0; design < 3; design++) {
    describe_case("design %d", design);
    skf_job job = new_job(&data, &designs[design], 1, backend == TEST_EMULATED ? 150 : 2000);
    job.spread = SKF_SPREAD_DATA;
    run_one(&job, SKF_OK);
    verdict classical = judge_solution(data.a, data.b, job.x);
    CHECK_AT_MOST(relative_error(job.x, classical.exact), 1e-14);
    for (int i = 0; i < 2; i++) {
      double error =
          creal(skf_get(classical.deviations, i, 0)) * classical.residual / sqrt((double)rows - 2);
      double x = creal(skf_get(job.x, i, 0));
      CHECK_AT_MOST(fabs(creal(skf_get(job.deviations, i, 0)) / error - 1), tolerance);
      CHECK_AT_MOST(fabs((creal(skf_get(job.upper, i, 0)) - x) / (1.96 * error) - 1), tolerance);
      CHECK_AT_MOST(fabs((x - creal(skf_get(job.lower, i, 0))) / (1.96 * error) - 1), tolerance);
    }
  }
}

TEST(replicates_that_lose_rank_are_left_out) {
  skf_job_data data = random_data(50, 2, 1, SKF_FLOAT64);
  for (int64_t i = 1; i < 50; i++) skf_set(data.a, i, 1, 0);
  skf_group group = {.outcomes = 50, .count = 30};
  skf_job job = new_job(&data, &group, 1, 30);
  job.distortion = 1;
  skf_job_result result = run_one(&job, SKF_OK);
  test_draw draw = draw_design(&group, 1, (skf_draw_options){.seed = 7, .replicates = 30});
  int64_t used = 0;
  double sum = 0;
  for (int64_t r = 0; r < 30; r++) {
    bool has_first_row = false;
    for (int64_t at = 0; at < 30; at++) has_first_row |= draw.rows[30 * r + at] == 0;
    CHECK(job.statuses[r] == (has_first_row ? SKF_OK : SKF_RANK_DEFICIENT));
    used += has_first_row;
    sum += has_first_row * creal(skf_get(job.each, r, 1));
  }
  CHECK(used > 0 && used < 30 && result.used == used && result.lost_rank == 30 - used);
  CHECK(strstr(result.message, "left out") && result.distortion.smallest == 0);
  CHECK_AT_MOST(fabs(creal(skf_get(job.x, 1, 0)) - sum / (double)used), 1e-13);

  group.count = 1;
  CHECK(run_one(&job, SKF_NOT_CONVERGED).lost_rank == 30);
  group.count = 30;
  skf_set(data.a, 0, 1, 0);
  result = run_one(&job, SKF_RANK_DEFICIENT);
  CHECK(result.used == 30 && result.rank == 1 && result.distortion.smallest > 0);
}

TEST(distortion_has_its_closed_form_for_one_column) {
  skf_job_data data = random_data(90, 1, 1, SKF_FLOAT64);
  data.weights = spread_scores(90, 1);
  skf_group group = {.outcomes = 90, .count = 10};
  skf_job job = new_job(&data, &group, 1, 5);
  job.distortion = 1;
  skf_distortion got = run_one(&job, SKF_OK).distortion;
  test_draw draw = draw_design(&group, 1, (skf_draw_options){.seed = 7, .replicates = 5});
  double whole = true_residual((skf_job_data){data.a, data.a, data.weights}, zero_matrix(1, 1, 0));
  double smallest = INFINITY, largest = 0;
  for (int r = 0; r < 5; r++) {
    double ratio = pow(frobenius_norm(gathered(data, data.a, draw, r, 0)) / whole, 2);
    smallest = fmin(smallest, ratio);
    largest = fmax(largest, ratio);
  }
  CHECK_AT_MOST(fabs(got.smallest - smallest) + fabs(got.largest - largest), 1e-13);
  CHECK_AT_MOST(fabs(got.distortion - fmax(1 - smallest, largest - 1)), 1e-13);
}

TEST(the_residual_survives_extreme_scales) {
  for (int exponent = -600; exponent <= 600; exponent += 1200) {
    skf_job_data data = random_data(80, 2, 1, SKF_FLOAT64);
    skf_job job = new_job(&data, &(skf_group){.outcomes = 80, .count = 20}, 1, 4);
    double plain = run_one(&job, SKF_OK).residual_norm, spread = frobenius_norm(job.deviations);
    for (int64_t i = 0; i < 80; i++) skf_set(data.b, i, 0, skf_get(data.b, i, 0) * exp2(exponent));
    CHECK_AT_MOST(fabs(ldexp(run_one(&job, SKF_OK).residual_norm, -exponent) / plain - 1), 1e-12);
    double *scaled = job.deviations.data;
    CHECK_AT_MOST(fabs(ldexp(hypot(scaled[0], scaled[1]), -exponent) / spread - 1), 1e-12);
  }
}

TEST(jobs_share_scores_and_do_not_sway_each_other) {
  skf_job_data data[] = {random_data(200, 3, 1, SKF_FLOAT64), random_data(200, 3, 1, SKF_FLOAT64)};
  skf_job_data copy = data[0];
  const skf_job_data *sources[] = {&data[0], &data[1], &copy};
  skf_group group = {.outcomes = 200, .count = 40};
  skf_scoring leverage = SKF_SCORING_LEVERAGE;
  skf_job jobs[3];
  skf_job_result results[3] = {{.size = sizeof *results}};
  for (int i = 0; i < 3; i++) {
    jobs[i] = new_job(sources[i], &group, 1, i ? 9 : 1);
    jobs[i].scoring = &leverage;
    jobs[i].seed = i;
    jobs[i].skip_residual = 1;
  }
  CHECK_OK(skf_run_jobs(context, 3, jobs, results));
  CHECK(results[0].reads > 0 && results[1].reads > 0 && results[2].reads == 0);
  CHECK(isnan(creal(skf_get(jobs[0].deviations, 0, 0))) && isnan(results[0].residual_norm));
  for (int i = 0; i < 3; i++) {
    skf_matrix together = converted(jobs[i].x, SKF_FLOAT64, SKF_COLUMN_MAJOR, 0);
    run_one(&jobs[i], SKF_OK);
    CHECK(same_bytes(together, jobs[i].x));
  }
}

TEST(uploads_are_shared_and_launches_do_not_follow_the_replicates) {
  const emulator_hooks *hooks = emulator_or_skip();
  if (!hooks) return;
  skf_job_data data = random_data(20000, 2, 1, SKF_FLOAT64);
  skf_group group = {.outcomes = 20000, .count = 8};
  int64_t launches[2];
  for (int size = 0; size < 2; size++) {
    skf_job jobs[3];
    skf_job_result results[3] = {{.size = sizeof *results}};
    for (int i = 0; i < 3; i++) {
      jobs[i] = new_job(&data, &group, 1, size ? 100 : 2);
      jobs[i].skip_residual = 1;
    }
    emulator_counters before = hooks->counters();
    CHECK_OK(skf_run_jobs(context, 3, jobs, results));
    emulator_counters after = hooks->counters();
    launches[size] = after.launches - before.launches;
    int64_t uploaded = after.uploaded_bytes - before.uploaded_bytes;
    CHECK(uploaded >= 480000 && uploaded < 500000);
  }
  CHECK(launches[0] == launches[1]);
}

/* On a GPU, the rows do not fit within the limit. */
TEST(small_memory_gives_chunks) {
  skf_job_data data = random_data(20000, 3, 1, SKF_FLOAT64);
  for (skf_rule rule = SKF_RULE_IID; rule <= SKF_RULE_BERNOULLI; rule++) {
    skf_group group = {.outcomes = 20000, .count = 200, .rule = rule};
    skf_job job = new_job(&data, &group, 1, 11);
    skf_context *limited = test_context((skf_context_options){.memory_limit = 2 << 20});
    skf_job_result result = {.size = sizeof result};
    limited->tuning.budget = 1 << 16;
    job.check = 1;
    CHECK_OK(skf_run_jobs(limited, 1, &job, &result));
    skf_context_destroy(limited);
    check_job(&job, &result, data, &group);
  }
}

TEST(replicates_too_long_for_the_batch_kernels) {
  for (int way = 0; way < (backend == TEST_EMULATED ? 1 : 4); way++) {
    describe_case("way %d", way);
    int64_t rows = (int64_t[]){500, 20000, 20000, 70000}[way];
    skf_job_data data = random_data(rows, 3, 1, way);
    if (way % 2) data.weights = converted(spread_scores(rows, 1), SKF_FLOAT32, SKF_ROW_MAJOR, 1);
    skf_group group = {.outcomes = rows, .count = 17000, .rule = way == 2};
    skf_job job = new_job(&data, &group, 1, 2);
    job.check = 1;
    skf_job_result result = run_one(&job, SKF_OK);
    check_job(&job, &result, data, &group);
  }
}

TEST(a_bad_job_fails_alone) {
  enum { JOBS = 10 };
  skf_job_data data = random_data(60, 2, 1, SKF_FLOAT64), broken = random_data(60, 2, 1, 0);
  skf_set(broken.a, 59, 1, NAN);
  skf_group good = {.outcomes = 60, .count = 30}, beyond = {.outcomes = 61, .count = 30};
  skf_group negative = {.outcomes = 60, .count = 30, .scores = harmonic_scores(60)};
  skf_group early = {.outcomes = 59, .count = 30};
  skf_set(negative.scores, 17, 0, -1);
  const skf_group *groups[JOBS] = {&good, &beyond, &negative, &good,  &early,
                                   &good, &good,   &good,     &early, &good};
  const char *words[JOBS] = {"",           "60 rows",    "scores[17]", "A[59, 1]",  "A[59, 1]",
                             "confidence", "x overlaps", "uniform",    "covers 59", ""};
  skf_job jobs[JOBS];
  skf_job_result results[JOBS] = {{.size = sizeof *results}};
  for (int i = 0; i < JOBS; i++)
    jobs[i] = new_job(i == 3 || i == 4 ? &broken : &data, groups[i], 1, 12);
  jobs[5].confidence = 95;
  jobs[6].x = skf_row_range(data.b, 0, 2);
  jobs[7].scoring = &(skf_scoring){SKF_SCORING_NORM};
  jobs[7].spread = jobs[8].spread = SKF_SPREAD_DATA;
  CHECK_STATUS(skf_run_jobs(context, JOBS, jobs, results), SKF_INVALID_ARGUMENT);
  CHECK_MESSAGE("8 of 10 jobs failed, first job 1");
  for (int i = 0; i < JOBS; i++) {
    describe_case("job %d: %s", i, results[i].message);
    CHECK(skf_has_answer(results[i].status) == !*words[i] && strstr(results[i].message, words[i]));
    if (!*words[i]) check_job(&jobs[i], &results[i], data, &good);
  }
  CHECK(results[3].failed > 0 && results[3].used == 12 - results[3].failed);
  CHECK(isfinite(frobenius_norm(jobs[3].x)));
}
