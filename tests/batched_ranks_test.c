/* Batch members that are singular, ill-conditioned or badly scaled. */
#include <math.h>

#include "support/batches.h"
#include "support/dependencies.h"
#include "support/reference.h"
#include "support/solving.h"

static member_answer solve_alone(member_problem problem) {
  return solve_members((batch_request){.members = &problem, .count = 1}).members[0];
}

static void scale_column(skf_matrix m, int64_t col, double factor) {
  for (int64_t i = 0; i < m.rows; i++) skf_set(m, i, col, factor * skf_get(m, i, col));
}

static void copy_column(skf_matrix m, int64_t from, int64_t to, double factor) {
  for (int64_t i = 0; i < m.rows; i++) skf_set(m, i, to, factor * skf_get(m, i, from));
}

static skf_matrix stored_as(skf_matrix m, skf_dtype dtype) {
  return converted(m, dtype, SKF_COLUMN_MAJOR, 0);
}

/* Nearly singular, with a diagonal that does not show it and columns that pivoting leaves alone. */
static skf_matrix kahan_matrix(int64_t m, int64_t n, double cosine, skf_dtype dtype) {
  skf_matrix r = zero_matrix(n, n, skf_work_dtype(dtype));
  for (int64_t j = 0; j < n; j++)
    for (int64_t i = 0; i <= j; i++)
      skf_set(r, i, j, pow(1 - cosine * cosine, (double)i / 2) * (i == j ? 1 : -cosine));
  return stored_as(matrix_product(orthonormal_basis(random_matrix(m, n, r.dtype)), false, r),
                   dtype);
}

TEST(singular_kahan_members_are_found) {
  for (skf_dtype dtype = 0; dtype < (backend == TEST_EMULATED ? 2 : 4); dtype++) {
    int64_t n = skf_is_single(dtype) ? 40 : 64;
    describe_case("%s", skf_dtype_name(dtype));
    member_problem members[2] = {random_member(70, n, 1, dtype, false),
                                 random_member(70, n, 1, dtype, false)};
    members[1].a = kahan_matrix(70, n, skf_is_single(dtype) ? 0.4 : 0.5, dtype);
    batch_answer got =
        solve_members((batch_request){.members = members, .count = 2, .check = true});
    CHECK_STATUS(got.status, SKF_RANK_DEFICIENT);
    CHECK(got.members[0].rank == n && got.members[1].rank == n - 1);
    check_member(&members[1], &got.members[1]);
  }
}

/* Their singular values have no gap, so LAPACK fixes the rank only to within one. */
TEST(singular_vandermonde_members_are_found) {
  for (skf_dtype dtype = SKF_FLOAT64; dtype <= SKF_FLOAT32; dtype++)
    for (int64_t n = 14; n <= 38; n += backend == TEST_EMULATED ? 12 : 3) {
      describe_case("%s, %d columns", skf_dtype_name(dtype), (int)n);
      member_problem problem = random_member(60, n, 1, dtype, false);
      skf_matrix unit = new_matrix(60, n, SKF_FLOAT64);
      for (int64_t j = 0; j < n; j++) {
        for (int i = 0; i < 60; i++) skf_set(problem.a, i, j, pow(i / 59.0, (double)j));
        double length = frobenius_norm(skf_col_range(problem.a, j, 1));
        for (int i = 0; i < 60; i++) skf_set(unit, i, j, skf_get(problem.a, i, j) / length);
      }
      for (int i = 0; i < 60; i++) skf_set(problem.b, i, 0, exp(i / 59.0));
      double epsilon = skf_epsilon(dtype), cut = (dtype == SKF_FLOAT32 ? 4 : 64) * epsilon;
      int64_t least, most;
      gelsd_solution(unit, problem.b, 1.2 * cut, &least);
      gelsd_solution(unit, problem.b, cut / 1.2, &most);
      batch_answer got =
          solve_members((batch_request){.members = &problem, .count = 1, .check = true});
      const member_answer *own = got.members;
      CHECK(own->rank >= least && own->rank <= most);
      CHECK_STATUS(got.status, own->rank < n ? SKF_RANK_DEFICIENT : SKF_OK);
      CHECK_AT_MOST(frobenius_norm(residual_of(problem.a, problem.b, own->x)),
                    4 * cut * frobenius_norm(problem.b));
      if (own->rank < n) CHECK_AT_MOST(frobenius_norm(own->x), 3);
    }
}

TEST(ill_conditioned_members_keep_their_rank_and_accuracy) {
  enum { MEMBERS = 13, M = 40, N = 6 };
  for (skf_dtype dtype = 0; dtype < 4; dtype++) {
    member_problem members[MEMBERS];
    skf_dtype work = skf_work_dtype(dtype);
    describe_case("%s", skf_dtype_name(dtype));
    for (int p = 0; p < MEMBERS; p++) {
      double condition = pow(skf_is_single(dtype) ? 2e5 : 1e13, p / (MEMBERS - 1.0));
      skf_matrix left = orthonormal_basis(random_matrix(M, N, work));
      for (int j = 0; j < N; j++) scale_column(left, j, pow(condition, -j / (N - 1.0)));
      members[p] = random_member(M, N, 2, dtype, false);
      members[p].a = stored_as(
          matrix_product(left, false, orthonormal_basis(random_matrix(N, N, work))), dtype);
      for (int i = 0; i < M; i++) skf_set(members[p].b, i, 1, skf_get(members[p].a, i, 2));
    }
    check_all((batch_request){.members = members, .count = MEMBERS, .check = true});
  }
}

/* Rounding in a long sum of equal terms must not hide that the indicators add up to the ones. */
TEST(long_members_of_repeated_values_lose_rank) {
  int64_t m = backend == TEST_EMULATED ? 1200 : SKF_BATCH_MOST_ROWS;
  for (skf_dtype dtype = SKF_FLOAT64; dtype <= SKF_FLOAT32; dtype++) {
    member_problem problem = random_member(m, 4, 1, dtype, false);
    for (int64_t i = 0; i < m; i++)
      for (int j = 0; j < 4; j++) skf_set(problem.a, i, j, j == 3 ? 0.1 : 0.3 * (i % 3 == j));
    member_answer got = solve_alone(problem);
    CHECK(got.rank == 3);
    check_member(&problem, &got);
  }
}

TEST(extreme_entries_are_solved) {
  enum { MEMBERS = 9 };
  for (skf_dtype dtype = 0; dtype < 4; dtype++) {
    double huge = skf_is_single(dtype) ? 1e18 : 1e150, tiny = 1 / huge;
    double limit = skf_is_single(dtype) ? 1e34 : 1e300;
    /* Factors for the even columns of A, the odd ones, B and the weights. */
    const double factors[MEMBERS][4] = {
        {1, 1, 1, 1},       {huge, huge, huge, 1},       {tiny, tiny, tiny, 1},
        {huge, tiny, 1, 1}, {tiny, tiny, huge, 1},       {1, 1, tiny, 1},
        {1, 1, 1, limit},   {limit, limit, limit, tiny}, {1 / limit, 1 / limit, 1 / limit, huge}};
    member_problem members[MEMBERS];
    describe_case("%s", skf_dtype_name(dtype));
    for (int p = 0; p < MEMBERS; p++) {
      members[p] = random_member(37, 5, 1, dtype, true);
      for (int j = 0; j < 5; j++) scale_column(members[p].a, j, factors[p][j % 2]);
      scale_column(members[p].b, 0, factors[p][2]);
      scale_column(members[p].weights, 0, factors[p][3]);
    }
    check_all((batch_request){.members = members, .count = MEMBERS, .check = true});
  }
}

TEST(a_solution_out_of_range_is_a_failure) {
  for (skf_dtype dtype = 0; dtype < 4; dtype++) {
    double huge = skf_is_single(dtype) ? 1e25 : 1e200;
    member_problem members[3];
    for (int p = 0; p < 3; p++) {
      members[p] = random_member(6, 1, 1, dtype, false);
      scale_column(members[p].a, 0, pow(huge, p - 1));
      scale_column(members[p].b, 0, pow(huge, 1 - p));
    }
    batch_answer got = solve_members((batch_request){.members = members, .count = 3});
    CHECK_STATUS(got.status, SKF_NOT_CONVERGED);
    CHECK(got.members[0].status == SKF_NOT_CONVERGED && got.members[2].status == SKF_NOT_CONVERGED);
    CHECK_MESSAGE("first member 0: the solution is outside the range");
    check_member(&members[1], &got.members[1]);
  }
}

/* The single solver names the cause for members beyond the limits, wide or tall. */
TEST(a_large_member_says_why_it_failed) {
  const int64_t shapes[][2] = {{3, 140}, {16385, 1}};
  for (int trial = 0; trial < (backend == TEST_EMULATED ? 1 : 2); trial++) {
    member_problem member =
        random_member(shapes[trial][0], shapes[trial][1], 1, SKF_FLOAT32, false);
    for (int64_t j = 0; j < member.a.cols; j++) scale_column(member.a, j, 1e-25);
    scale_column(member.b, 0, 1e25);
    CHECK_STATUS(solve_members((batch_request){.members = &member, .count = 1}).status,
                 SKF_NOT_CONVERGED);
    CHECK_MESSAGE("first member 0: the solution is outside the range of float32");
  }
}

/* A column and `ratio` times it share their coefficient c as c (1, ratio) / (1 + ratio^2). */
TEST(minimum_norm_is_in_the_users_units) {
  const int exponents[] = {0, 3, -20, 27, -240, 490};
  for (skf_dtype dtype = 0; dtype < 4; dtype++)
    for (int i = 0; i < (skf_is_single(dtype) ? 4 : 6); i++) {
      double ratio = ldexp(1, exponents[i]), tolerance = 200 * skf_epsilon(dtype);
      describe_case("%s, ratio %g", skf_dtype_name(dtype), ratio);
      member_problem twins = random_member(20, 5, 1, dtype, false), single = twins;
      scale_column(twins.a, 1, 1 / ratio);
      scale_column(twins.a, 3, 0);
      copy_column(twins.a, 0, 4, ratio);
      single.a = skf_col_range(twins.a, 0, 3);
      member_answer got = solve_alone(twins), wanted = solve_alone(single);
      check_member(&single, &wanted);
      CHECK(got.status == SKF_RANK_DEFICIENT && got.rank == 3 && got.minimum_norm);
      double complex shared = skf_get(wanted.x, 0, 0) / (1 + ratio * ratio);
      const double complex x[5] = {shared, skf_get(wanted.x, 1, 0), skf_get(wanted.x, 2, 0), 0,
                                   shared * ratio};
      for (int j = 0; j < 5; j++) {
        CHECK_AT_MOST(cabs(skf_get(got.x, j, 0) - x[j]), tolerance * cabs(x[j]));
        double error = creal(skf_get(got.standard_errors, j, 0));
        if (j == 1 || j == 2)
          CHECK_AT_MOST(fabs(error / creal(skf_get(wanted.standard_errors, j, 0)) - 1), tolerance);
        else
          CHECK(isnan(error));
      }
    }
}

/* Scaling the columns changes which solution is shortest, but not the rank or the fit. */
TEST(badly_scaled_deficient_members_agree_with_the_single_solver) {
  int trials = trial_count(120, 48), gave_up = 0;
  for (int trial = 0; trial < trials; trial++) {
    skf_dtype dtype = trial % 4;
    int64_t n = random_integer(2, 14), m = random_integer(n, 60), rank = random_integer(1, n - 1);
    int span = (const int[]){4, 13, 27, 480}[trial / 4 % (skf_is_single(dtype) ? 3 : 4)];
    describe_case("trial %d: %d x %d of rank %d", trial, (int)m, (int)n, (int)rank);
    member_problem problem = random_member(m, n, 1, dtype, false);
    if (trial % 3) problem.a = low_rank_matrix(m, n, rank, dtype);
    for (int64_t j = rank; trial % 3 == 0 && j < n; j++)
      copy_column(problem.a, random_integer(0, rank - 1), j, 1);
    skf_matrix level = fetched(problem.a);
    for (int64_t j = 0; j < n; j++)
      scale_column(problem.a, j, ldexp(1, (int)random_integer(-span, span)));
    member_answer got = solve_alone(problem);
    answer single = solve_request((request){.a = problem.a, .b = problem.b});
    CHECK(got.status == single.status && got.rank == rank && single.report.rank == rank);
    double epsilon = skf_epsilon(dtype), condition = single.report.condition;
    int64_t found;
    skf_matrix best = residual_of(
        level, problem.b, gelsd_solution(level, problem.b, 16 * epsilon * (double)n, &found));
    CHECK_AT_MOST(relative_error(residual_of(problem.a, problem.b, got.x), best),
                  1000 * epsilon * condition * condition);
    /* The shortest x rests on the largest columns, whose condition can be far worse. */
    if (single.report.minimum_norm && got.minimum_norm)
      CHECK_AT_MOST(relative_error(got.x, single.x), sqrt(epsilon) * condition);
    gave_up += single.report.minimum_norm && !got.minimum_norm;
    free_matrices();
  }
  CHECK(gave_up <= trials / 100);
}

TEST(a_wide_member_does_not_depend_on_the_sizes_of_its_rows) {
  for (skf_dtype dtype = 0; dtype < 4; dtype++)
    for (int plain = 0; plain < 2; plain++) {
      member_problem members[2] = {random_member(4, 9, 2, dtype, false)};
      members[1] = (member_problem){.a = fetched(members[0].a), .b = fetched(members[0].b)};
      for (int i = 0; i < 4; i++) {
        double factor = ldexp(1, (skf_is_single(dtype) ? 30 : 200) * (i - 2));
        scale_column(skf_transposed(members[1].a), i, factor);
        scale_column(skf_transposed(members[1].b), i, factor);
      }
      batch_answer got =
          solve_members((batch_request){.members = members, .count = 2, .plain = plain});
      CHECK_OK(got.members[1].status);
      check_member(&members[0], &got.members[0]);
      CHECK_AT_MOST(relative_error(got.members[1].x, got.members[0].x), 64 * skf_epsilon(dtype));
    }
}

TEST(ill_conditioned_wide_members_fit_to_rounding) {
  for (skf_dtype dtype = 0; dtype < 4; dtype++)
    for (int power = 1; power <= (skf_is_single(dtype) ? 4 : 10); power += 3) {
      describe_case("%s, condition 1e%d", skf_dtype_name(dtype), power);
      member_problem problem = random_member(5, 11, 1, dtype, false);
      for (int j = 0; j < 11; j++)
        skf_set(problem.a, 4, j, skf_get(problem.a, 0, j) + pow(0.1, power) * random_normal(dtype));
      problem.b = stored_as(matrix_product(problem.a, false, random_matrix(11, 1, dtype)), dtype);
      batch_answer got =
          solve_members((batch_request){.members = &problem, .count = 1, .plain = true});
      check_member(&problem, got.members);
      CHECK_AT_MOST(frobenius_norm(residual_of(problem.a, problem.b, got.members->x)),
                    8 * skf_epsilon(dtype) * frobenius_norm(problem.a) *
                        frobenius_norm(got.members->x));
    }
}

TEST(a_ridge_of_any_size_leaves_the_residual_accurate) {
  const double ridges[] = {0, 1e-300, 1e-14, 1e-6, 1, 1e12, 1e200};
  enum { MEMBERS = sizeof ridges / sizeof ridges[0] };
  member_problem members[MEMBERS];
  for (int p = 0; p < MEMBERS; p++) {
    members[p] = random_member(30, 4, 1, SKF_FLOAT64, true);
    members[p].b = matrix_product(members[p].a, false, random_matrix(4, 1, SKF_FLOAT64));
    members[p].ridge = ridges[p];
  }
  check_all((batch_request){.members = members, .count = MEMBERS});
}

TEST(nothing_to_fit_gives_zeros) {
  member_problem members[4];
  for (int p = 0; p < 4; p++) members[p] = random_member(p == 3 ? 0 : 12, 3, 1, SKF_FLOAT64, true);
  scale_column(members[0].b, 0, 0);
  scale_column(members[1].weights, 0, 0);
  members[2].a = zero_matrix(12, 3, SKF_FLOAT64);
  check_all((batch_request){.members = members, .count = 4, .form = FORM_VIEWS, .check = true});
}

TEST(ill_conditioning_among_other_columns_leaves_the_shortest_solution_alone) {
  for (int trial = 0; trial < trial_count(64, 8); trial++) {
    describe_case("trial %d", trial);
    member_problem problem = random_member(9, trial % 2 ? 6 : 4, 1, SKF_FLOAT64, false);
    plant_dependency(problem.a);
    member_answer got = solve_alone(problem);
    CHECK(got.rank == problem.a.cols - 1);
    check_planted_shares(got.x);
    free_matrices();
  }
}
