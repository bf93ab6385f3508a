/* What sketches promise on average, and with high probability. */
#include <inttypes.h>
#include <lapacke.h>
#include <math.h>

#include "support/harness.h"
#include "support/reference.h"

static skf_matrix applied(skf_sketch sketch, uint64_t seed, skf_matrix a) {
  skf_matrix sa = new_matrix(sketch.rows, a.cols, a.dtype);
  sketch.seed = seed;
  CHECK_OK(skf_sketch_apply(context, &sketch, &a, NULL, &sa));
  return sa;
}

/* Each entry of S^T S has a variance of at most 2 / rows; a uniform sample's, COLUMNS / rows. */
TEST(the_mean_of_the_gram_matrix_is_the_identity) {
  enum { COLUMNS = 12, ROWS = 7 };
  int64_t seeds = backend == TEST_EMULATED ? 40 : 1500;
  skf_group group = {.outcomes = COLUMNS, .count = ROWS};
  skf_design design = {&group, 1};
  const uint64_t size = sizeof(skf_sketch);
  const skf_sketch kinds[] = {{size, .rows = ROWS, .nonzeros = 1},
                              {size, .rows = ROWS, .nonzeros = 3},
                              {size, .rows = ROWS, .kind = SKF_SKETCH_GAUSSIAN},
                              {size, .rows = ROWS, .kind = SKF_SKETCH_SAMPLE, .design = &design}};
  for (int kind = 0; kind < 4; kind++) {
    describe_case("kind %d", kind);
    skf_matrix identity = zero_matrix(COLUMNS, COLUMNS, SKF_FLOAT64);
    for (int64_t i = 0; i < COLUMNS; i++) skf_set(identity, i, i, 1);
    double mean[COLUMNS * COLUMNS] = {0}, worst = 0;
    for (int64_t seed = 0; seed < seeds; seed++) {
      skf_matrix s = applied(kinds[kind], seed, identity);
      const double *gram = matrix_product(s, true, s).data;
      for (int i = 0; i < COLUMNS * COLUMNS; i++) mean[i] += gram[i] / (double)seeds;
    }
    for (int i = 0; i < COLUMNS * COLUMNS; i++)
      worst = fmax(worst, fabs(mean[i] - ((const double *)identity.data)[i]));
    double variance = (kinds[kind].design ? COLUMNS : 2.0) / ROWS / (double)seeds;
    CHECK_AT_MOST(worst, 4.5 * sqrt(variance));
    free_matrices();
  }
}

typedef enum { ADJACENT_ROWS, A_ROW_IN_EACH_RUN, PERIODIC, INDICATORS, FAMILIES } family;

/* Orthonormal columns that a sketch made of runs could be blind to. */
static skf_matrix awkward_basis(family kind, int64_t cols, int64_t run) {
  int64_t periods = 2, rows = periods * cols * run;
  skf_matrix q = zero_matrix(rows, cols, SKF_FLOAT64);
  for (int64_t col = 0; col < cols; col++) {
    if (kind == ADJACENT_ROWS) skf_set(q, run - cols / 2 + col, col, 1);
    if (kind == A_ROW_IN_EACH_RUN) skf_set(q, col * run, col, 1);
    for (int64_t row = col; kind == PERIODIC && row < rows; row += run)
      skf_set(q, row, col, 1 / sqrt((double)(periods * cols)));
    for (int64_t i = 0; kind == INDICATORS && i < periods * run; i++)
      skf_set(q, col * periods * run + i, col, 1 / sqrt((double)(periods * run)));
  }
  return q;
}

/* A Gaussian sketch's singular values lie within sqrt(n / rows) + t / sqrt(rows) of 1, except with
 * probability 2 exp(-t^2 / 2). The sparse one is held to the same, with t = 4. */
TEST(awkward_subspaces_are_embedded) {
  enum { COLUMNS = 12, ROWS = 203 };
  const skf_sketch sketch = {.size = sizeof sketch, .rows = ROWS};
  for (family kind = 0; kind < FAMILIES; kind++) {
    skf_matrix q = awkward_basis(kind, COLUMNS, ROWS / 8);
    for (int64_t seed = 0; seed < (backend == TEST_EMULATED ? 3 : 60); seed++) {
      describe_case("family %d, seed %" PRId64, kind, seed);
      double values[COLUMNS];
      CHECK(LAPACKE_dgesdd(LAPACK_COL_MAJOR, 'N', ROWS, COLUMNS, applied(sketch, seed, q).data,
                           ROWS, values, NULL, 1, NULL, 1) == 0);
      CHECK_AT_MOST(fmax(values[0] - 1, 1 - values[COLUMNS - 1]), (sqrt(COLUMNS) + 4) / sqrt(ROWS));
    }
    free_matrices();
  }
}

/* With orthonormal [A b], the best x is 0 and leaves a residual of 1, so the excess is |x|^2. */
static int64_t count_misses(skf_sketch sketch, skf_matrix q, double epsilon, int64_t seeds) {
  int64_t misses = 0, unknowns = q.cols - 1, rank;
  for (int64_t seed = 0; seed < seeds; seed++) {
    skf_matrix sq = applied(sketch, seed, q);
    skf_matrix x =
        gelsd_solution(skf_col_range(sq, 0, unknowns), skf_col_range(sq, unknowns, 1), 1e-9, &rank);
    misses += rank < unknowns || pow(frobenius_norm(x), 2) > epsilon;
  }
  return misses;
}

TEST(planned_sketches_seldom_miss) {
  enum { UNKNOWNS = 8, SEEDS = 300 };
  if (backend == TEST_EMULATED) return; /* its matrices are the CPU's, and it is slow */
  static const double epsilons[] = {0.5, 0.1};
  for (int round = 0; round < 2 * FAMILIES + 1; round++) {
    describe_case("round %d", round);
    bool dense = round == 2 * FAMILIES;
    skf_sketch sketch = {sizeof sketch, .kind = dense ? SKF_SKETCH_GAUSSIAN : 0};
    double epsilon = epsilons[round % 2];
    CHECK_OK(skf_sketch_plan(context, UNKNOWNS, epsilon, 0.05, &sketch));
    int64_t run = skf_max(dense ? 0 : sketch.rows / sketch.nonzeros, UNKNOWNS + 1);
    skf_matrix q = awkward_basis((family)(round / 2 % FAMILIES), UNKNOWNS + 1, run);
    CHECK_AT_MOST(count_misses(sketch, q, epsilon, SEEDS), 0.05 * SEEDS);
    sketch.rows = UNKNOWNS + (int64_t)(UNKNOWNS / epsilon); /* right only on average */
    CHECK(count_misses(sketch, q, epsilon, SEEDS / 5) > SEEDS / 25);
    free_matrices();
  }
}

TEST(the_plan_follows_its_formula_and_refuses_nonsense) {
  skf_sketch sketch = {.size = sizeof sketch, .seed = 7};
  CHECK_OK(skf_sketch_plan(context, 1024, 0.5, exp(-4), &sketch));
  CHECK(sketch.rows == 1536 + 8 + 2 * (1024 + 128 + 8) && sketch.nonzeros == 8);
  CHECK_OK(skf_sketch_plan(context, 32, 0, 0, &sketch));
  CHECK(sketch.rows == 632 && sketch.nonzeros == 18 && sketch.seed == 7);

  CHECK_STATUS(skf_sketch_plan(context, 0, 0, 0, &sketch), SKF_INVALID_ARGUMENT);
  CHECK_MESSAGE("unknowns is 0");
  CHECK_STATUS(skf_sketch_plan(context, 5, NAN, 0, &sketch), SKF_INVALID_ARGUMENT);
  CHECK_MESSAGE("epsilon");
  CHECK_STATUS(skf_sketch_plan(context, 5, 0, 1, &sketch), SKF_INVALID_ARGUMENT);
  CHECK_MESSAGE("failure is 1");
  CHECK_STATUS(skf_sketch_plan(context, 5, 1e-300, 0, &sketch), SKF_INVALID_ARGUMENT);
  CHECK_MESSAGE("2^31 - 1");
  CHECK(sketch.rows == 632);
}
