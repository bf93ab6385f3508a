/* Solves across ranks, against the answers of one process and of LAPACK. */
#include <sketchfit/stream.h>

#include "support/families.h"
#include "support/reference.h"
#include "team.h"

/* Lets parts of a few hundred rows take the routes of large ones. */
static void shrink_tuning(const team *self, bool small_blocks) {
  skf_tuning *tuning = &self->ctx->tuning;
  tuning->householder_entries = 0;
  tuning->pilot_rows = 64;
  tuning->budget = small_blocks ? 100 << 10 : context->tuning.budget;
}

static void solve_a_family(const team *self, int trial) {
  static const double residuals[] = {0, 1e-8, 1e-3, 1};
  skf_dtype dtype = random_integer(0, 1) ? SKF_FLOAT64 : random_integer(0, 3);
  double epsilon = skf_epsilon(dtype), residual = residuals[random_integer(0, 3)];
  double condition = pow(10, random_integer(0, 2) ? random_integer(0, skf_is_single(dtype) ? 5 : 12)
                                                  : random_uniform());
  skf_matrix a = trial % 5 == 0 && !skf_is_single(dtype)
                     ? trap(trial % TRAPS, fmin(condition, 1e9), dtype)
                     : family(trial % FAMILIES, condition, 8, skf_work_dtype(dtype));
  a = with_unit_columns(a, dtype);
  request asked = {a, target_for(a, residual), .statistics = residual == 1e-3,
                   .from_host = trial % 11 == 0,
                   .options = {.method = trial % 9 == 0, .check = trial % 3 == 0}};
  shrink_tuning(self, random_integer(0, 3) == 0);
  answer got = solve_together(self, asked, random_part(self, ROWS));
  if (!CHECK_OK(got.status)) return;
  CHECK(got.report.rank == a.cols && got.report.rows == ROWS);
  CHECK(got.report.residual_df == ROWS - a.cols && got.report.reads <= 2);
  verdict truth = judge_solution(a, asked.b, got.x);
  CHECK_AT_MOST(truth.backward_error / epsilon, 16);
  CHECK_AT_MOST(relative_error(truth.exact, got.x), 2 * got.report.error_estimate);
  CHECK_AT_MOST(fabs(got.report.residual_norm - truth.residual),
                16 * epsilon * (1 + frobenius_norm(got.x)));
  double deviation = got.report.residual_norm / sqrt(ROWS - a.cols);
  for (int64_t j = 0; j < a.cols && asked.statistics; j++)
    CHECK_AT_MOST(
        cabs(skf_get(got.standard_errors, j, 0) / skf_get(truth.deviations, j, 0) / deviation - 1),
        fmax(8 * epsilon * got.report.condition, 5e-12));
}

TEST(any_split_of_a_family_reaches_qr_accuracy) {
  try_on_teams(trial_count(140, 16), solve_a_family);
}

/* Each rank's rows are fitted exactly, by coefficients that dwarf those of the whole. */
static void solve_pieces(const team *self, int trial) {
  skf_matrix a = new_matrix(ROWS, 2, SKF_FLOAT64), b = new_matrix(ROWS, 1, SKF_FLOAT64);
  double spread = pow(10, -(trial % 11));
  for (int64_t i = 0; i < ROWS; i++) {
    double sign = i < ROWS / 2 ? 1 : -1, noise = creal(random_normal(SKF_FLOAT64));
    skf_set(a, i, 0, 1);
    skf_set(a, i, 1, sign + spread * noise);
    skf_set(b, i, 0, noise);
  }
  shrink_tuning(self, false);
  answer got = solve_together(self, (request){.a = a, .b = b}, even_part(self, ROWS));
  CHECK_OK(got.status);
  CHECK_AT_MOST(judge_solution(a, b, got.x).backward_error / skf_epsilon(a.dtype), 16);
}

TEST(long_solutions_of_the_parts_do_no_harm) { try_on_teams(trial_count(24, 4), solve_pieces); }

static skf_matrix random_weights(int64_t rows, skf_dtype dtype) {
  skf_matrix weights = new_matrix(rows, 1, skf_real_dtype(dtype));
  for (int64_t i = 0; i < rows; i++)
    skf_set(weights, i, 0, i % 7 == 3 ? 0 : 0.5 + random_uniform());
  return weights;
}

static void check_close(skf_matrix got, skf_matrix wanted, double allowed) {
  double size = 0;
  for (int64_t j = 0; j < got.cols; j++)
    for (int64_t i = 0; i < got.rows; i++) size = fmax(size, cabs(skf_get(wanted, i, j)));
  for (int64_t j = 0; j < got.cols; j++)
    for (int64_t i = 0; i < got.rows; i++) {
      double complex ours = skf_get(got, i, j), theirs = skf_get(wanted, i, j);
      if (!isnan(creal(ours)) || !isnan(creal(theirs)))
        CHECK_AT_MOST(cabs(ours - theirs), allowed * size);
    }
}

/* Tall and wide, and deficient in several ways, under every option. */
static void solve_with_options(const team *self, int trial) {
  skf_dtype dtype = random_integer(0, 3);
  int64_t rows = random_integer(0, 3) ? random_integer(30, 900) : random_integer(1, 8);
  int64_t cols = random_integer(4, 9), targets = random_integer(1, 3);
  request asked = {random_matrix(rows, cols, dtype), random_matrix(rows, targets, dtype),
                   .statistics = random_integer(0, 1),
                   .options = {.intercept = (int32_t)random_integer(0, 1),
                               .method = random_integer(0, 1),
                               .check = (int32_t)random_integer(0, 1),
                               .ridge = random_integer(0, 2) ? 0 : 0.25}};
  if (random_integer(0, 1)) asked.weights = random_weights(rows, dtype);
  double unit = skf_is_single(dtype) || asked.options.ridge || rows < 30 ? 1 : 0x1p-700;
  for (int64_t i = 0; i < rows; i++) {
    if (trial % 3 == 0) skf_set(asked.a, i, 1, 2 * skf_get(asked.a, i, 0));
    if (trial % 5 == 0) skf_set(asked.a, i, 2, 0);
    if (trial % 5 == 1) skf_set(asked.a, i, 2, i > rows * 3 / 4);
    if (trial % 7 == 0) skf_set(asked.a, i, 3, unit * skf_get(asked.a, i, 3));
  }
  double norms[2][3], errors[3];
  asked.options.residual_norms = norms[0];
  answer alone = solve_request(asked);
  asked.options.residual_norms = norms[1];
  asked.options.error_estimates = self->rank % 2 ? errors : NULL;
  shrink_tuning(self, false);
  answer got = solve_together(self, asked, random_part(self, rows));
  if (!CHECK_TOGETHER(self, got.status, alone.status, "")) return;
  CHECK(got.report.rank == alone.report.rank && got.report.rows == rows);
  CHECK(got.report.residual_df == alone.report.residual_df);
  CHECK(got.report.method == alone.report.method && got.report.minimum_norm);
  double allowed = 2 * (got.report.error_estimate + alone.report.error_estimate);
  CHECK_AT_MOST(got.report.error_estimate, 16 * alone.report.error_estimate);
  check_close(got.x, alone.x, allowed);
  check_close(got.standard_errors, alone.standard_errors, allowed);
  for (int64_t j = 0; j < targets; j++)
    CHECK_AT_MOST(fabs(norms[1][j] - norms[0][j]), (allowed + 1e-8) * frobenius_norm(asked.b));
}

TEST(every_option_matches_one_process) { try_on_teams(trial_count(200, 16), solve_with_options); }

/* In these trials, rounding in a null vector looks most like a dependency. */
static void solve_with_noisy_null_space(const team *self, int index) {
  static const int trials[MOST_RANKS] = {2763, 585, 2907, 2559};
  seed_random(trials[index]);
  solve_with_options(self, trials[index]);
}

TEST(determined_coefficients_keep_their_standard_errors) {
  try_on_teams(MOST_RANKS, solve_with_noisy_null_space);
}

/* The same seed gives the same sketch or sample, so the answers differ only by rounding. */
static void solve_approximately(const team *self, int trial) {
  skf_dtype dtype = trial % 3 ? SKF_FLOAT64 : SKF_COMPLEX128;
  int64_t rows = random_integer(3000, 6000);
  request asked = {random_matrix(rows, 4, dtype), random_matrix(rows, 1 + trial % 5 / 4, dtype),
                   .options = {.method = SKF_METHOD_SKETCH + trial / MOST_RANKS % 2,
                               .seed = trial,
                               .count = trial % 7 < 3 ? 200 : 0,
                               .epsilon = 0.3,
                               .intercept = (int32_t)random_integer(0, 1),
                               .skip_full_pass = trial % 5 == 1,
                               .check = trial % 5 == 2,
                               .ridge = trial % 5 == 3 ? 1e5 : 0}};
  for (int64_t i = 0; i < rows; i += 997) scale_row(asked.a, i, 50);
  if (random_integer(0, 1)) asked.weights = random_weights(rows, dtype);
  /* As if exact solves were very slow. */
  context->tuning.gram_columns = self->ctx->tuning.gram_columns = 1e-3;
  answer alone = solve_request(asked);
  answer got = solve_together(self, asked, random_part(self, rows));
  if (!CHECK_TOGETHER(self, got.status, alone.status, "")) return;
  CHECK(got.report.method == alone.report.method && got.report.count == alone.report.count);
  if (asked.options.method == SKF_METHOD_SKETCH || asked.options.count) CHECK(got.report.count);
  CHECK(got.report.residual_df == alone.report.residual_df);
  CHECK_AT_MOST(relative_error(got.x, alone.x), 1e-10);
  if (asked.options.skip_full_pass) return;
  CHECK_AT_MOST(fabs(got.report.residual_norm / alone.report.residual_norm - 1), 1e-10);
  CHECK_AT_MOST(fabs(got.report.excess - alone.report.excess), 1e-10);
}

TEST(sketched_and_sampled_solves_match_one_process) {
  try_on_teams(trial_count(64, 8), solve_approximately);
}

TEST(a_sketch_gives_way_to_the_exact_solve_on_all_ranks) {
  team self = open_team(MOST_RANKS, true);
  request asked = {random_matrix(3000, 4, SKF_FLOAT64), random_matrix(3000, 1, SKF_FLOAT64),
                   .options.method = SKF_METHOD_SKETCH};
  /* Only one rank finds the exact solve cheaper; then none does, but the sketch loses rank. */
  for (int deficient = 0; deficient < 2; deficient++) {
    self.ctx->tuning.gram_columns = self.rank == 2 && !deficient ? 20 : 1e-3;
    for (int64_t i = 0; i < 3000 && deficient; i++) skf_set(asked.a, i, 1, skf_get(asked.a, i, 0));
    answer got = solve_together(&self, asked, even_part(&self, 3000));
    int64_t rank;
    CHECK(got.report.method == SKF_METHOD_EXACT && got.report.rank == 4 - deficient);
    CHECK_AT_MOST(relative_error(got.x, gelsd_solution(asked.a, asked.b, 1e-10, &rank)), 1e-12);
  }
  close_team(&self);
}

TEST(traffic_follows_neither_the_rows_nor_the_ranks) {
  static const int collectives[] = {7, 7, 13, 25};
  for (skf_method method = SKF_METHOD_EXACT; method <= SKF_METHOD_SAMPLE; method++) {
    traffic seen[2] = {0};
    for (int large = 0; large < 2; large++) {
      int64_t rows = large ? 9000 : 300;
      team self = open_team(large ? MOST_RANKS : 2, false);
      request asked = {
          random_matrix(rows, 3, SKF_FLOAT64), random_matrix(rows, 1, SKF_FLOAT64),
          .options = {.method = method, .count = method >= SKF_METHOD_SKETCH ? 50 : 0}};
      count_traffic(&self, &seen[large]);
      CHECK_OK(solve_together(&self, asked, even_part(&self, rows)).status);
      close_team(&self);
    }
    describe_case("%s: %d collectives", skf_method_name(method), (int)seen[0].collectives);
    CHECK(seen[0].collectives == collectives[method]);
    CHECK(seen[1].collectives == seen[0].collectives && seen[1].bytes == seen[0].bytes);
  }
}

static void join_accumulators(const team *self, int trial) {
  skf_dtype dtype = trial % 3 ? SKF_FLOAT64 : SKF_COMPLEX64;
  int64_t rows = trial % 5 ? random_integer(20, 3000) : random_integer(1, 6);
  request whole = {random_matrix(rows, 6, dtype), random_matrix(rows, 2, dtype),
                   .options = {.intercept = trial % 7 < 3}};
  if (random_integer(0, 1)) whole.weights = random_weights(rows, dtype);
  answer alone = solve_request(whole);
  part own = random_part(self, rows);
  skf_matrix a = own_placed(self, whole.a, own), b = own_placed(self, whole.b, own);
  skf_matrix weights = own_placed(self, whole.weights, own);
  skf_matrix x = new_matrix(alone.x.rows, 2, dtype);
  skf_accumulator_options options = {.size = sizeof options, .intercept = whole.options.intercept};
  skf_accumulator *mine, *joined;
  self->ctx->tuning.budget = trial % 2 ? 200 << 10 : context->tuning.budget;
  CHECK_OK(skf_accumulator_create(self->ctx, 6, 2, dtype, &options, &mine));
  if (own.count)
    CHECK_OK(skf_accumulator_add(self->ctx, mine, &a, &b, weights.data ? &weights : NULL));
  CHECK_TOGETHER(self, skf_accumulator_join(self->ctx, mine, &joined), SKF_OK, "");
  skf_lstsq_report report = {.size = sizeof report};
  CHECK_STATUS(skf_accumulator_solve(context, joined, NULL, &x, &report), alone.status);
  CHECK(report.rows == rows && report.residual_df == alone.report.residual_df);
  CHECK(same_on_all_ranks(self, x));
  CHECK_AT_MOST(relative_error(x, alone.x),
                2 * (report.error_estimate + alone.report.error_estimate));
  skf_accumulator_destroy(joined);
  skf_accumulator_destroy(mine);

  CHECK_OK(skf_accumulator_create(self->ctx, 6 + self->rank, 2, dtype, &options, &mine));
  if (self->ranks > 1) {
    CHECK_TOGETHER(self, skf_accumulator_join(self->ctx, mine, &joined), SKF_INVALID_ARGUMENT,
                   "but rank 1 has 7 columns of A");
    CHECK(!joined);
  }
  skf_accumulator_destroy(mine);
}

TEST(joined_accumulators_match_one_process) { try_on_teams(trial_count(40, 4), join_accumulators); }
