/* No answer may be worse than its own error estimate. SKETCHFIT_EFFORT multiplies the number of
 * problems, and SKETCHFIT_SEED is that of the first; a failure names its own. */
#include <float.h>
#include <stdio.h>
#include <stdlib.h>

#include "stress/problems.h"
#include "support/sparse.h"
#include "support/streams.h"

/* ATTEMPTED is never drawn: a sparse problem is solved again, with LSMR tried first. */
enum { DENSE, ACCUMULATED, BATCHED, SPARSE, ITERATED, ATTEMPTED, SOLVERS, MOST_TARGETS = 20 };
static const char *const solver_names[] = {"dense",  "accumulator", "batch",
                                           "sparse", "lsmr",        "lsmr first"};

typedef struct {
  answer got;
  double estimates[MOST_TARGETS], residuals[MOST_TARGETS];
} outcome;

static void choose_route(request *asked) {
  take_route(random_integer(0, ROUTES - 1), asked);
  skf_tuning *tuning = &context->tuning;
  if (tuning->pilot_rows == 300) tuning->pilot_rows = 8;
  if (one_in(4)) tuning->budget = 16 << 10;
  if (one_in(3)) tuning->householder_bytes = 1;
  context->cpu.traits.coarse_columns = one_in(5) ? 1 : INT64_MAX;
  if (one_in(5)) context->cuda.traits.coarse_columns = 1;
  asked->statistics = one_in(4);
}

static answer accumulate(request asked) {
  skf_accumulator *halves[] = {accumulator_for(asked), accumulator_for(asked)};
  int64_t split = random_integer(0, asked.a.rows), step = random_integer(1, asked.a.rows);
  answer got = {.x = padded_matrix(asked.a.cols + asked.options.intercept, asked.b.cols,
                                   asked.a.dtype, asked.b.layout, 0),
                .report.size = sizeof got.report};
  for (int64_t first = 0; first < asked.a.rows && got.status == SKF_OK; first += step)
    got.status =
        add_block(halves[first > split], asked, first, skf_min(step, asked.a.rows - first));
  if (got.status == SKF_OK) got.status = skf_accumulator_merge(context, halves[0], halves[1]);
  skf_lstsq_options options = {.size = sizeof options,
                               .ridge = asked.options.ridge,
                               .residual_norms = asked.options.residual_norms,
                               .error_estimates = asked.options.error_estimates};
  if (got.status == SKF_OK)
    got.status = skf_accumulator_solve(context, halves[0], &options, &got.x, &got.report);
  for (int i = 0; i < 2; i++) skf_accumulator_destroy(halves[i]);
  return got;
}

static skf_matrix beside(const request *asked, skf_matrix host) {
  return asked->from_host ? host : placed(host);
}

/* One matrix for all members or, which takes other kernels, a copy for each. */
static skf_batch batch_of(const request *asked, skf_matrix m, int64_t count) {
  if (one_in(2)) return skf_batch_strided(beside(asked, m), 0);
  skf_matrix all = padded_matrix(m.rows * count, m.cols, m.dtype, m.layout, 0);
  for (int64_t i = 0; i < all.rows; i++)
    for (int64_t j = 0; j < m.cols; j++) skf_set(all, i, j, skf_get(m, i % m.rows, j));
  return skf_batch_strided(skf_row_range(beside(asked, all), 0, m.rows),
                           m.rows * skf_row_step(all));
}

/* Gives the last of a few equal members. */
static answer solve_in_batch(request asked) {
  int64_t count = random_integer(1, 3), n = asked.a.cols, k = asked.b.cols;
  skf_matrix x = beside(&asked, new_matrix(n, k * count, asked.a.dtype));
  skf_matrix minimal = beside(&asked, new_matrix(count, 1, SKF_FLOAT32));
  skf_matrix conditions = beside(&asked, new_matrix(count, 1, SKF_FLOAT64));
  skf_matrix residuals = beside(&asked, new_matrix(k, count, SKF_FLOAT64));
  skf_batch a = batch_of(&asked, asked.a, count), b = batch_of(&asked, asked.b, count), weights;
  skf_batch solutions = skf_batch_strided(skf_col_range(x, 0, k), n * k);
  skf_batched_options options = {.size = sizeof options,
                                 .ridge = asked.options.ridge,
                                 .check = 1,
                                 .minimum_norms = minimal.data,
                                 .conditions = conditions.data,
                                 .residual_norms = residuals.data};
  if (asked.weights.data) {
    weights = batch_of(&asked, asked.weights, count);
    options.weights = &weights;
  }
  answer got = {.status = skf_lstsq_batched(context, count, &a, &b, &options, &solutions, NULL)};
  got.x = skf_col_range(fetched(x), k * (count - 1), k);
  got.report.condition = creal(skf_get(fetched(conditions), count - 1, 0));
  got.report.minimum_norm = ((int32_t *)fetched(minimal).data)[count - 1];
  memcpy(asked.options.residual_norms, skf_address(fetched(residuals), 0, count - 1),
         k * sizeof(double));
  return got;
}

static void solve_with(int solver, request asked, outcome *found) {
  asked.options.error_estimates = found->estimates;
  asked.options.residual_norms = found->residuals;
  skf_csr sparse;
  if (solver == SPARSE || solver == ITERATED) {
    sparse = compressed(
        asked.a,
        (csr_form){.wide_indices = one_in(2), .from_one = one_in(2), .on_host = asked.from_host});
    asked.sparse = &sparse;
  }
  skf_operator *op = NULL;
  skf_iterative_options iterative = {.size = sizeof iterative,
                                     .most_iterations = backend == TEST_EMULATED ? 40 : 300};
  if (solver == ITERATED) {
    CHECK_OK(one_in(2) ? skf_operator_sparse(context, &sparse, &op)
                       : skf_operator_dense(context, &asked.a, &op));
    asked.op = op;
    asked.iterative = &iterative;
    asked.options.method = SKF_METHOD_LSMR;
    asked.statistics = false;
  }
  found->got = solver == ACCUMULATED ? accumulate(asked)
               : solver == BATCHED   ? solve_in_batch(asked)
                                     : solve_request(asked);
  skf_operator_destroy(op);
}

/* Norms of one column of the answer and of its error, in the scaled unknowns or the plain ones. */
typedef struct {
  long double x, error;
} measures;

/* A repeated column's coefficient is moved to its original, which leaves one right answer. */
static measures measure(const problem *given, const reference *best, skf_matrix x, int64_t target,
                        bool scaled) {
  int64_t lead = given->asked.options.intercept;
  bool merged = given->copy >= 0;
  measures norms = {0};
  for (int64_t j = 0; j < x.rows; j++) {
    extended value = skf_get(x, j, target);
    long double unit = scaled ? best->lengths[j] : 1;
    norms.x = hypotl(norms.x, unit * cabsl(value));
    if (merged && j == lead + given->original)
      value += given->ratio * (extended)skf_get(x, lead + given->copy, target);
    if (merged && j == lead + given->copy) continue;
    norms.error = hypotl(norms.error, unit * cabsl(value - best->x[j + target * x.rows]));
  }
  return norms;
}

/* A batch has no estimate, so it is held to the first-order bound for its backward error, with the
 * condition that it reports. */
static double batch_estimate(const request *asked, const outcome *found, const reference *best,
                             int64_t target, measures scaled) {
  const double backward_error = 16 * skf_epsilon(asked->a.dtype);
  long double condition = found->got.report.condition;
  long double residual = residual_at(*asked, best->x + target * asked->a.cols, target);
  long double size = (best->sizes[target] + condition * residual) / scaled.x;
  return (double)(backward_error * condition * (1 + size));
}

typedef struct {
  int64_t tried, ok, deficient, telling;
  double worst; /* error over estimate */
} tally;

/* Eight digits, or within rounding of |A| |x| + |b|. Where entries of x underflow, the residual may
 * be the one from before they did. */
static void check_residual(const problem *given, const outcome *found, const reference *best,
                           int64_t target) {
  skf_matrix x = found->got.x;
  extended stored[x.rows];
  long double norm = 0;
  for (int64_t j = 0; j < x.rows; j++) {
    stored[j] = skf_get(x, j, target);
    norm = hypotl(norm, best->wide ? best->lengths[j] : 1);
  }
  long double residual = residual_at(given->asked, stored, target);
  long double least = residual_at(given->asked, best->x + target * x.rows, target);
  long double size = norm * measure(given, best, x, target, !best->wide).x + best->sizes[target];
  double slack = (double)(1e-8 * residual + 32 * skf_epsilon(x.dtype) * size) + DBL_MIN;
  double reported = found->residuals[target];
  double misreported = (double)fminl(fabsl(reported - residual), fabsl(reported - least));
  if (residual < DBL_MAX) CHECK_AT_MOST(misreported, slack);
}

static void judge(int solver, problem given, const outcome *found, tally *counts) {
  const request *asked = &given.asked;
  const answer *got = &found->got;
  if (asked->options.ridge > 0 || got->status == SKF_OK) given.copy = -1;
  reference best = reference_for(*asked, given.copy);
  if (best.wide) given.copy = -1;
  bool well_posed = best.condition * skf_epsilon(asked->a.dtype) < 1e-3;
  if (got->status == SKF_RANK_DEFICIENT && !best.wide && given.copy < 0) CHECK(!well_posed);
  /* Otherwise the report says that x answers another problem than the reference does. */
  bool comparable =
      got->status == SKF_OK ? got->report.minimum_norm : given.copy >= 0 && well_posed;

  bool telling = comparable;
  for (int64_t target = 0; target < got->x.cols; target++) {
    measures scaled = measure(&given, &best, got->x, target, true);
    measures norms = best.wide ? measure(&given, &best, got->x, target, false) : scaled;
    if (best.sizes[target] == 0) CHECK(norms.x == 0);
    if (best.sizes[target] == 0 || !comparable) continue;
    double estimate = solver == BATCHED ? batch_estimate(asked, found, &best, target, scaled)
                                        : found->estimates[target];
    double error =
        (double)(norms.x > 0 ? norms.error / norms.x : scaled.error / best.sizes[target]);
    telling &= estimate < 1e-3;
    if (estimate >= 1) continue; /* it promises no digit */
    error -= (double)best.doubt;
    if (CHECK_AT_MOST(error, estimate)) counts->worst = fmax(counts->worst, error / estimate);
    if (got->status == SKF_OK) check_residual(&given, found, &best, target);
  }
  counts->telling += telling;
}

/* A solver may decline only where it says that it may. */
static void check_refusal(int solver, skf_status status) {
  const char *message = skf_message(context);
  bool out_of_range = strstr(message, "range") || strstr(message, "rescale");
  if (solver == BATCHED) CHECK_STATUS(status, SKF_NOT_CONVERGED);
  bool overflowed = status == SKF_NON_FINITE && solver == ITERATED; /* in weighted products */
  check((status == SKF_NOT_CONVERGED && solver == ITERATED) || out_of_range || overflowed, __FILE__,
        __LINE__, "%s: %s", skf_status_name(status), message);
}

/* Problems this small would be factored at once. A declined attempt is judged as SPARSE is. */
static void attempt_iteration(problem given, tally *counts) {
  outcome found;
  given.asked.statistics = false;
  given.asked.options.method = SKF_METHOD_EXACT;
  context->tuning.trial_iterations = 2000;
  solve_with(SPARSE, given.asked, &found);
  context->tuning.trial_iterations = 0;
  counts->tried++;
  if (found.got.report.method != SKF_METHOD_LSMR) return;
  counts->ok += CHECK_STATUS(found.got.status, SKF_OK);
  answer dense = solve_request(given.asked);
  if (CHECK_STATUS(dense.status, SKF_OK)) CHECK(dense.report.rank == found.got.report.rank);
  judge(ATTEMPTED, given, &found, counts);
}

static void try_problem(int64_t seed, tally *tallies) {
  seed_random((uint64_t)seed * 0x9e3779b97f4a7c15 >> 32);
  int solver = one_in(3) ? DENSE : (int)random_integer(0, ITERATED);
  problem given = random_problem(backend == TEST_EMULATED ? 400 : 1200, solver != BATCHED);
  choose_route(&given.asked);
  describe_case("seed %d, %s: %s", (int)seed, solver_names[solver], given.text);
  outcome found;
  solve_with(solver, given.asked, &found);
  tally *counts = &tallies[solver];
  counts->tried++;
  counts->ok += found.got.status == SKF_OK;
  counts->deficient += found.got.status == SKF_RANK_DEFICIENT;
  if (skf_has_answer(found.got.status))
    judge(solver, given, &found, counts);
  else
    check_refusal(solver, found.got.status);
  if (backend == TEST_CPU && (solver == SPARSE || solver == ITERATED))
    attempt_iteration(given, &tallies[ATTEMPTED]);
  free_matrices();
}

/* Rare kinds, in which the estimate or the residual's norm was once too small. */
TEST(rare_problems) {
  if (backend != TEST_CPU) return;
  static const int seeds[] = {503,  876,  1251, 1479,  2296,  3077,  3437,  4644,
                              5711, 5750, 8963, 32421, 36172, 44365, 61342, 80575};
  for (size_t i = 0; i < sizeof seeds / sizeof *seeds; i++)
    try_problem(seeds[i], (tally[SOLVERS]){0});
}

/* Batch members with too few rows, whose errors were once far above what their conditions allow. */
TEST(rare_underdetermined_members) {
  static const int seeds[] = {879,    2221,   8560,   9982,   19864, 20173, 23050,
                              26805,  32487,  45141,  54114,  79565, 91195, 91935,
                              322427, 402386, 427660, 554476, 586487};
  tally tallies[SOLVERS] = {0};
  for (size_t i = 0; i < sizeof seeds / sizeof *seeds; i++) try_problem(seeds[i], tallies);
  /* Four of them have no sure digit, and fail. */
  CHECK(tallies[BATCHED].ok == sizeof seeds / sizeof *seeds - 4);
}

/* Right answers that the check once refused: a ridge that drowns the data, wide members with very
 * unequal weights, weights beyond the single solver's range, and too few rows in a tall member. */
TEST(rare_members_pass_the_check) {
  static const int seeds[] = {4579, 7182, 16294, 28464, 103787, 158903};
  tally tallies[SOLVERS] = {0};
  for (size_t i = 0; i < sizeof seeds / sizeof *seeds; i++) try_problem(seeds[i], tallies);
  CHECK(tallies[BATCHED].ok + tallies[BATCHED].deficient == sizeof seeds / sizeof *seeds);
}

TEST(no_answer_is_worse_than_its_estimate) {
  const char *first = getenv("SKETCHFIT_SEED");
  int64_t seed = first ? atoll(first) : 0, count = trial_count(1000, 20);
  tally tallies[SOLVERS] = {0};
  for (int64_t end = seed + count; seed < end; seed++) try_problem(seed, tallies);
  printf("\n%12s %8s %8s %10s %9s %14s %21s\n", "solver", "problems", "ok", "deficient", "declined",
         "estimate<1e-3", "worst error/estimate");
  int64_t telling = 0;
  for (const tally *own = tallies; own < tallies + SOLVERS; own++) {
    printf("%12s %8d %8d %10d %9d %14d %21.2f\n", solver_names[own - tallies], (int)own->tried,
           (int)own->ok, (int)own->deficient, (int)(own->tried - own->ok - own->deficient),
           (int)own->telling, own->worst);
    telling += own->telling;
  }
  describe_case("an estimate that is always large would say nothing");
  CHECK(telling > count / 3);
  CHECK(tallies[ATTEMPTED].ok >= tallies[ATTEMPTED].tried / 16);
}
