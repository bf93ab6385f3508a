/* Batches against LAPACK and known answers: counts and shapes. */
#include <math.h>

#include "support/batches.h"
#include "support/solving.h"

TEST(each_member_has_its_own_rank) {
  const double rows[3][8] = {{1, 0, 1, 1, 1, 2, 1, 3}, {1, 2, 1, 2, 1, 2, 1, 2}, {0}};
  const double b[] = {1, 2, 2, 5}, x[3][2] = {{0.7, 1.2}, {0.5, 1}, {0, 0}};
  const double squares[] = {1.8, 9, 34};
  member_problem members[3];
  for (int p = 0; p < 3; p++)
    members[p] = (member_problem){.a = listed_matrix(4, 2, rows[p]), .b = listed_matrix(4, 1, b)};
  for (batch_form form = 0; form < FORMS; form++) {
    batch_answer got =
        solve_members((batch_request){.members = members, .count = 3, .form = form, .check = true});
    CHECK_STATUS(got.status, SKF_RANK_DEFICIENT);
    CHECK(got.report.count == 3 && got.report.deficient == 2 && got.report.failed == 0);
    for (int p = 0; p < 3; p++) {
      describe_case("form %d, member %d", form, p);
      CHECK(got.members[p].rank == 2 - p);
      CHECK_STATUS(got.members[p].status, p ? SKF_RANK_DEFICIENT : SKF_OK);
      CHECK_AT_MOST(relative_error(got.members[p].x, listed_matrix(2, 1, x[p])), 1e-14);
      CHECK_AT_MOST(fabs(frobenius_norm(got.members[p].residual_norms) - sqrt(squares[p])), 1e-14);
    }
  }
}

TEST(a_million_parabolas) {
  const double misfit[8] = {-1, 3, -3, 1};
  int64_t count = backend == TEST_EMULATED ? 140 : 1000000;
  skf_matrix a = new_matrix(24, count, SKF_FLOAT64), b = new_matrix(8, count, SKF_FLOAT64);
  for (int64_t p = 0; p < count; p++)
    for (int i = 0; i < 8; i++) {
      double t = i + (double)(p % 7) / 8, *row = (double *)a.data + p * 24 + i * 3;
      row[0] = 1;
      row[1] = t;
      row[2] = t * t;
      ((double *)b.data)[p * 8 + i] = 1 + (double)(p % 5) * t - 2 * t * t + misfit[i];
    }
  skf_matrix x = placed(new_matrix(3, count, SKF_FLOAT64));
  skf_matrix residuals = placed(new_matrix(count, 1, SKF_FLOAT64));
  if (backend != TEST_CPU) a = placed(a);
  skf_batch as = skf_batch_array(a.data, count, 8, 3, SKF_ROW_MAJOR, SKF_FLOAT64);
  skf_batch bs = skf_batch_columns(placed(b)), xs = skf_batch_columns(x);
  as.memory = a.memory;
  skf_batched_options options = {.size = sizeof options, .residual_norms = residuals.data};
  CHECK_OK(skf_lstsq_batched(context, count, &as, &bs, &options, &xs, NULL));
  const double *found = fetched(x).data, *norms = fetched(residuals).data;
  int64_t wrong = 0;
  for (int64_t p = 0; p < count; p++)
    wrong += !(fabs(found[3 * p] - 1) + fabs(found[3 * p + 1] - (double)(p % 5)) +
                   fabs(found[3 * p + 2] + 2) + fabs(norms[p] - sqrt(20)) <=
               1e-12);
  CHECK(wrong == 0);
}

static int64_t random_size(double most) { return (int64_t)pow(most + 1, random_uniform()); }

/* A third of the members are deficient. */
static void check_shape(int64_t m, int64_t n, int64_t k, int64_t count, skf_dtype dtype) {
  batch_request asked = {.count = count,
                         .form = random_integer(0, FORMS - 1),
                         .from_host = random_integer(0, 3) == 0,
                         .plain = random_integer(0, 3) == 0,
                         .check = random_integer(0, 1)};
  bool weighted = random_integer(0, 2) == 0, ridge = random_integer(0, 4) == 0;
  describe_case("%d of %d x %d, %d targets, %s, form %d, host %d, plain %d, weights %d, ridge %d",
                (int)count, (int)m, (int)n, (int)k, skf_dtype_name(dtype), asked.form,
                asked.from_host, asked.plain, weighted, ridge);
  member_problem *members = new_array(count, sizeof *members);
  for (int64_t p = 0; p < count; p++) {
    members[p] = random_member(m, n, k, dtype, weighted);
    if (random_integer(0, 2) == 0)
      members[p].a = low_rank_matrix(m, n, random_integer(0, skf_min(m, n) * 3 / 4), dtype);
    if (ridge) members[p].ridge = (double)random_integer(0, 2) * 0.25;
  }
  asked.members = members;
  check_all(asked);
  free_matrices();
}

TEST(random_shapes_match_lapack) {
  bool emulated = backend == TEST_EMULATED;
  for (int trial = 0; trial < trial_count(240, 64); trial++) {
    int64_t m = random_size(emulated ? 150 : 2000), n = random_size(emulated ? 24 : 130);
    int64_t k = trial % 3 ? 1 : random_integer(2, 5);
    int64_t most = (emulated ? 20000 : 200000) / (skf_max(m, n) * n * (n + 4));
    check_shape(m, n, k, random_integer(1, skf_max(skf_min(most, 19), 1)), trial % 4);
  }
}

TEST(every_width_of_kernel_matches_lapack) {
  for (int64_t width = 2; width <= (backend == TEST_EMULATED ? 66 : 72); width++) {
    bool boundary = width % 8 <= 2 && (width < 20 || width % 16 <= 2);
    if (backend == TEST_EMULATED && !boundary) continue;
    check_shape(width + random_integer(0, 70), width - 1, 1, width < 20 ? 3 : 1, width % 4);
  }
}

TEST(members_at_the_limits_match_lapack) {
  bool emulated = backend == TEST_EMULATED;
  for (int64_t over = 0; over <= 1; over++) {
    for (skf_dtype dtype = 0; dtype < (emulated ? 1 : 4); dtype++) {
      int64_t width = batch_width(dtype) + over;
      check_shape(width + 5, width - 1, 1, 1, dtype);
      check_shape(5, width - 2, 2, 2, dtype);
      check_shape(9, 3, width - 3, 2, dtype);
    }
    check_shape(SKF_BATCH_MOST_ROWS + over, 2, 1, emulated ? 1 : 3, SKF_FLOAT32);
  }
  if (!emulated) check_shape(2000, 130, 1, 1, SKF_FLOAT64);
}
