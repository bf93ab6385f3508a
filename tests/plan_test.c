/* The planner on matrices: variation, best probabilities, alpha and beta, and distortion. */
#include <lapacke.h>

#include "jobs/plan.h"
#include "support/draws.h"
#include "support/reference.h"

#define CHECK_NEAR(value, wanted, tolerance) CHECK_AT_MOST(fabs((value) / (wanted)-1), tolerance)

/* Of one group, or of uniform draws if that is NULL. `best` is set to a host vector. */
static skf_plan plan_of(skf_model model, skf_matrix a, const skf_group *group, skf_matrix *best) {
  skf_plan plan = {.size = sizeof plan};
  skf_matrix resident = placed(a),
             written = placed(new_matrix(group ? group->outcomes : a.rows, 1, SKF_FLOAT64));
  skf_plan_options options = {sizeof options, .best = &written};
  model.size = sizeof model;
  CHECK_OK(skf_plan_design(context, &model, &resident, group ? &(skf_design){group, 1} : NULL,
                           &options, &plan));
  *best = fetched(written);
  return plan;
}

static skf_matrix row_squares(skf_matrix m, double factor) {
  skf_matrix squares = new_matrix(m.rows, 1, SKF_FLOAT64);
  for (int64_t row = 0; row < m.rows; row++)
    skf_set(squares, row, 0, factor * pow(frobenius_norm(skf_row_range(m, row, 1)), 2));
  return squares;
}

static double largest_of(skf_matrix column) {
  double largest = 0;
  for (int64_t row = 0; row < column.rows; row++)
    largest = fmax(largest, creal(skf_get(column, row, 0)));
  return largest;
}

/* Rows of very different lengths. */
static skf_matrix uneven_matrix(int64_t rows, int64_t cols, skf_dtype dtype) {
  skf_matrix a = random_matrix(rows, cols, dtype);
  for (int64_t row = 0; row < rows; row++)
    for (int64_t col = 0; col < cols; col++)
      skf_set(a, row, col, skf_get(a, row, col) / sqrt((double)row + 1));
  return a;
}

TEST(leverage_is_best_for_a_subspace) {
  for (skf_dtype dtype = SKF_FLOAT64; dtype <= SKF_COMPLEX64; dtype++) {
    double tolerance = 1e3 * skf_epsilon(dtype);
    skf_matrix a = uneven_matrix(200, 6, dtype), best;
    for (int64_t row = 0; row < 200; row++) skf_set(a, row, 5, 2 * skf_get(a, row, 0));
    skf_matrix leverage = row_squares(orthonormal_basis(skf_col_range(a, 0, 5)), 0.2);
    skf_plan plan = plan_of((skf_model){0}, a, NULL, &best);
    CHECK(plan.dimension == 5 && plan.alpha == 1 && plan.beta == 1 && plan.guaranteed == 200);
    CHECK_NEAR(plan.variation, 200 * 5 * largest_of(leverage), tolerance);
    CHECK_NEAR(plan.best_variation, 5, tolerance);
    CHECK_AT_MOST(relative_error(best, leverage), tolerance);

    /* The mass of a pool changes the norm along with the rows. */
    skf_group pool = {200, .rule = SKF_RULE_BERNOULLI, .scores = leverage, .mass = 1.0 / 200};
    plan = plan_of((skf_model){0}, a, &pool, &best);
    CHECK_NEAR(plan.variation, 5, tolerance);
    CHECK(plan.practical == 47 && plan.guaranteed == 151);
  }
}

/* Two rows that are worked by hand. Uniform draws double the larger profile. */
TEST(each_class_has_its_variation) {
  skf_matrix a = listed_matrix(2, 6, (double[]){1, 2, 3, 4, 5, 6, 1, 0, 0, 0, 0, -1});
  skf_matrix lines = zero_matrix(6, 3, SKF_FLOAT64), best;
  skf_set(lines, 0, 0, 1); /* e0, 3 e1 and e0 + e5 */
  skf_set(lines, 1, 1, 3);
  skf_set(lines, 0, 2, 1);
  skf_set(lines, 5, 2, 1);
  lines = placed(lines);
  const int64_t halves[] = {3, 3}, some[] = {1, 0}, sides[] = {2, 3}, ones[] = {1, 1};
  const struct {
    skf_model model;
    double first, second;
  } cases[] = {{{.orthonormal = 1}, 91, 2},
               {{.kind = SKF_MODEL_SPARSE, .sparsity = 1}, 61, 2},
               {{.kind = SKF_MODEL_BLOCKS, .sparsity = 1, .width = 2}, 86, 2},
               {{.kind = SKF_MODEL_LEVELS, .parts = 2, halves, some}, 13, 1},
               {{.kind = SKF_MODEL_LOW_RANK, .parts = 2, sides, ones}, 91, 2},
               {{.kind = SKF_MODEL_PROJECTION, .dimension = 2}, 91, 2},
               {{.kind = SKF_MODEL_UNION, .dimension = 1, .pieces = 3, .vectors = &lines}, 37, 2},
               {{.kind = SKF_MODEL_NETWORK, .dimension = 1, .vectors = &lines}, 24.5, 1}};
  for (size_t at = 0; at < sizeof cases / sizeof *cases; at++) {
    skf_model_class kind = cases[at].model.kind;
    describe_case("%s", skf_model_name(kind));
    skf_plan plan = plan_of(cases[at].model, a, NULL, &best);
    double sum = cases[at].first + cases[at].second, share = cases[at].first / sum;
    CHECK_NEAR(plan.variation, 2 * cases[at].first, 1e-14);
    CHECK_NEAR(plan.best_variation, sum, 1e-14);
    CHECK_NEAR(creal(skf_get(best, 0, 0)), kind == SKF_MODEL_NETWORK ? 0.9 * share + 0.05 : share,
               1e-14);
    if (kind == SKF_MODEL_SPARSE) CHECK_NEAR(plan.coherence, 72, 1e-14);
    CHECK(plan.alpha == 0 && plan.practical == 0 && strstr(plan.note, "invisible"));
  }
  skf_plan plan = plan_of((skf_model){.kind = SKF_MODEL_TONES, .sparsity = 1},
                          listed_matrix(3, 1, (double[]){4, 6, 8}), NULL, &best);
  CHECK(isnan(plan.variation) && plan.guaranteed == 0 && plan.practical == 3);
  CHECK_NEAR(creal(skf_get(best, 0, 0) / skf_get(best, 1, 0)), 3 / sqrt(5), 1e-14);
}

/* Coils of constant sensitivities 1 and z + 1 at pixel z, seen through a unitary transform. */
TEST(alpha_and_beta_bound_the_coils) {
  const int64_t n = 16;
  skf_matrix a = new_matrix(2 * n, n, SKF_COMPLEX128), best;
  for (int64_t row = 0; row < 2 * n; row++)
    for (int64_t z = 0; z < n; z++)
      skf_set(a, row, z,
              (row < n ? 1 : (double)z + 1) * cexp(2 * M_PI * I * (double)(row * z) / n) / 4);
  skf_group frequencies = {n, .block_rows = 2, .row_step = n};
  skf_plan plan =
      plan_of((skf_model){.kind = SKF_MODEL_SPARSE, .sparsity = 1}, a, &frequencies, &best);
  CHECK_NEAR(plan.alpha, 2, 1e-13);
  CHECK_NEAR(plan.beta, 257, 1e-13);
  CHECK_NEAR(plan.coherence, 257, 1e-13);
  CHECK_NEAR(plan.variation, 257 + 226, 1e-13);
}

TEST(rows_that_cannot_be_drawn_lower_alpha) {
  skf_matrix a = listed_matrix(4, 2, (double[]){1, 0, 0, 1, 0, 1, 0, 2}), best;
  skf_group group = {4, .scores = listed_matrix(4, 1, (double[]){1, 1, 1, 0})};
  skf_plan plan = plan_of((skf_model){0}, a, &group, &best);
  CHECK_NEAR(plan.alpha, 1.0 / 3, 1e-14);
  CHECK_NEAR(plan.beta, 1, 1e-14);
  group.scores = listed_matrix(4, 1, (double[]){0, 1, 1, 1});
  plan = plan_of((skf_model){0}, a, &group, &best);
  CHECK(plan.alpha == 0 && plan.guaranteed == 0 && plan.practical == 0);
}

TEST(groups_are_planned_from_a_profile) {
  skf_matrix profile = placed(harmonic_scores(1000)), scores = harmonic_scores(4);
  const skf_group groups[] = {{10, .rule = SKF_RULE_EVERY},
                              {990, .first_row = 10},
                              {4, 25, .scores = scores, .family = 1},
                              {4, 4, .family = 1},
                              {2, .scores = listed_matrix(2, 1, (double[]){1, 0})}};
  skf_plan plans[5] = {{.size = sizeof *plans}};
  skf_model model = {sizeof model, .dimension = 3};
  skf_plan_options options = {sizeof options, .profile = &profile, .failure = 0.5};
  CHECK_OK(skf_plan_design(context, &model, NULL, &(skf_design){groups, 5}, &options, plans));
  CHECK(plans[0].practical == 10 && plans[0].guaranteed == 10);
  CHECK_NEAR(plans[1].variation, 90, 1e-14);
  CHECK(plans[1].practical == 323 && plans[1].guaranteed == 990);
  CHECK_NEAR(plans[2].variation, 29.0 / 13, 1e-14);
  CHECK(plans[3].variation == plans[2].variation);
  CHECK(isinf(plans[4].variation) && plans[4].practical == 0);

  profile.rows = 999;
  CHECK_STATUS(skf_plan_design(context, &model, NULL, &(skf_design){groups, 5}, &options, plans),
               SKF_INVALID_ARGUMENT);
  CHECK_MESSAGE("reaches row 999");
}

TEST(bad_matrices_are_named) {
  skf_matrix host = random_matrix(9, 4, SKF_FLOAT64);
  skf_set(host, 7, 2, NAN);
  skf_matrix a = placed(host);
  skf_plan plan = {.size = sizeof plan};
  skf_model model = {sizeof model, SKF_MODEL_SPARSE, .dimension = 5, .sparsity = 1};
  CHECK_STATUS(skf_plan_design(context, &model, &a, NULL, NULL, &plan), SKF_INVALID_ARGUMENT);
  CHECK_MESSAGE("A has 4 columns");
  model.dimension = 4;
  CHECK_STATUS(skf_plan_design(context, &model, &a, NULL, NULL, &plan), SKF_NON_FINITE);
  CHECK_MESSAGE("7");
  skf_matrix rows = placed(skf_view((int64_t[]){0, 9}, 2, 1, SKF_COLUMN_MAJOR, SKF_FLOAT64));
  skf_row_lists lists = {rows.data, .longest = 2, .total = 2};
  CHECK_STATUS(skf_measure_draws(context, &a, 1, NULL, 1, &lists, &(skf_distortion){0}),
               SKF_INVALID_ARGUMENT);
  CHECK_MESSAGE("indices[1] is 9");
}

static skf_row_lists lists_of(test_draw drawn, int64_t count) {
  skf_matrix rows = skf_view(drawn.rows, drawn.total, 1, SKF_COLUMN_MAJOR, SKF_FLOAT64);
  skf_matrix weights = skf_view(drawn.weights, drawn.total, 1, SKF_COLUMN_MAJOR, SKF_FLOAT64);
  skf_matrix starts = skf_view(drawn.starts, count + 1, 1, SKF_COLUMN_MAJOR, SKF_FLOAT64);
  return (skf_row_lists){placed(rows).data, placed(weights).data, placed(starts).data,
                         drawn.longest, drawn.total};
}

/* The basis given is ill-conditioned and has a column to spare; the reference uses Q itself. */
TEST(distortion_matches_the_eigenvalues) {
  enum { N = 4, DRAWS = 3 };
  skf_matrix q = orthonormal_basis(uneven_matrix(300, N, SKF_COMPLEX128));
  skf_matrix mixing = zero_matrix(N, N + 1, SKF_COMPLEX128);
  for (int col = 0; col <= N; col++)
    for (int row = 0; row <= col % N; row++) skf_set(mixing, row, col, pow(0.01, row));
  skf_matrix a = placed(matrix_product(q, false, mixing)), resident_q = placed(q);
  for (int64_t count = 2; count < 100; count *= 20) {
    skf_group group = {300, count, count > N ? SKF_RULE_BERNOULLI : SKF_RULE_IID,
                       .scores = row_squares(q, 1)};
    test_draw drawn = draw_design(&group, 1, (skf_draw_options){.replicates = DRAWS});
    skf_row_lists lists = lists_of(drawn, DRAWS);
    skf_distortion found[2][DRAWS] = {0};
    CHECK_OK(skf_measure_draws(context, &a, 0, &(skf_design){&group, 1}, DRAWS, &lists, found[0]));
    CHECK_OK(skf_measure_draws(context, &resident_q, 1, NULL, DRAWS, &lists, found[1]));
    for (int draw = 0; draw < DRAWS; draw++) {
      int64_t first = drawn.starts[draw];
      skf_matrix rows = new_matrix(drawn.starts[draw + 1] - first, N, SKF_COMPLEX128);
      for (int64_t at = 0; at < rows.rows; at++)
        for (int col = 0; col < N; col++)
          skf_set(rows, at, col,
                  sqrt(drawn.weights[first + at]) * skf_get(q, drawn.rows[first + at], col));
      skf_matrix gram = matrix_product(rows, true, rows);
      double values[N];
      CHECK(!LAPACKE_zheev(LAPACK_COL_MAJOR, 'N', 'U', N, gram.data, N, values));
      for (int way = 0; way < 2; way++) {
        skf_distortion got = found[way][draw];
        CHECK(count > N || got.smallest == 0);
        CHECK_AT_MOST(fabs(got.smallest - values[0]) + fabs(got.largest - values[N - 1]), 1e-8);
        CHECK_AT_MOST(fabs(got.distortion - fmax(1 - values[0], values[N - 1] - 1)), 1e-8);
      }
    }
  }
}

/* Powers up to 7 on a pool of points: the practical count keeps the smallest eigenvalue above 0.18,
 * and the two-sided one keeps the distortion within 1/2. */
TEST(planned_counts_give_stable_draws) {
  enum { DRAWS = 20 };
  const int64_t pool = 2000;
  skf_matrix a = new_matrix(pool, 8, SKF_FLOAT64), best;
  for (int64_t row = 0; row < pool; row++) {
    double point = creal(random_normal(SKF_FLOAT64));
    for (int col = 0; col < 8; col++) skf_set(a, row, col, pow(point, col));
  }
  skf_group group = {pool, .mass = 1.0 / (double)pool};
  CHECK(plan_of((skf_model){0}, a, &group, &best).practical == pool);
  group.scores = best;
  skf_plan plan = plan_of((skf_model){0}, a, &group, &best);
  CHECK(plan.practical == 82 && plan.two_sided == 427);
  a = placed(a);
  for (int both = 0; both < 2; both++) {
    group.count = both ? plan.two_sided : plan.practical;
    skf_row_lists lists =
        lists_of(draw_design(&group, 1, (skf_draw_options){.replicates = DRAWS}), DRAWS);
    skf_distortion found[DRAWS] = {0};
    CHECK_OK(skf_measure_draws(context, &a, 0, &(skf_design){&group, 1}, DRAWS, &lists, found));
    int misses = 0;
    for (int draw = 0; draw < DRAWS; draw++)
      misses += both ? found[draw].distortion > 0.5 : found[draw].smallest < 0.18;
    CHECK(misses <= DRAWS / 20);
  }
}
