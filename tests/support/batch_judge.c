/* Holds a batch member's answer to LAPACK's. */
#include <lapacke.h>
#include <math.h>

#include "support/batches.h"
#include "support/reference.h"

/* In epsilons, as are the other bounds. Householder QR's backward error is about 3. */
static const double slack = 16;

/* A member in double, with its weights applied and its ridge as further rows. */
typedef struct {
  skf_matrix a, b;
  skf_matrix unit; /* a, with unit columns */
  double *lengths;
  int64_t data_rows, used_rows, rank;
  double epsilon, largest, condition;
} linear_system;

static double *singular_values(skf_matrix a) {
  /* OpenBLAS's complex kernels read a little past the end of their arguments. */
  skf_matrix work = zero_matrix(a.rows, a.cols + 1, SKF_COMPLEX128);
  double *values = new_array(2 * a.cols, sizeof *values);
  for (int64_t j = 0; j < a.cols; j++)
    for (int64_t i = 0; i < a.rows; i++) skf_set(work, i, j, skf_get(a, i, j));
  LAPACKE_zgesvd(LAPACK_COL_MAJOR, 'N', 'N', a.rows, a.cols, work.data, work.ld, values, NULL, 1,
                 NULL, 1, values + a.cols);
  return values;
}

static skf_matrix scaled(const double *rows, skf_matrix m, const double *divisors) {
  skf_matrix result = new_matrix(m.rows, m.cols, skf_work_dtype(m.dtype));
  for (int64_t j = 0; j < m.cols; j++)
    for (int64_t i = 0; i < m.rows; i++)
      skf_set(result, i, j, skf_get(m, i, j) * (rows ? rows[i] : 1) / (divisors ? divisors[j] : 1));
  return result;
}

static linear_system system_of(const member_problem *problem) {
  int64_t m = problem->a.rows, n = problem->a.cols, k = problem->b.cols;
  int64_t rows = skf_max(m + (problem->ridge > 0 ? n : 0), 1);
  skf_dtype dtype = skf_work_dtype(problem->a.dtype);
  linear_system made = {.a = zero_matrix(rows, n, dtype),
                        .b = zero_matrix(rows, k, dtype),
                        .lengths = new_array(n, sizeof(double)),
                        .data_rows = m,
                        .epsilon = skf_epsilon(problem->a.dtype)};
  for (int64_t i = 0; i < m; i++) {
    double root = problem->weights.data ? sqrt(creal(skf_get(problem->weights, i, 0))) : 1;
    made.used_rows += root > 0;
    for (int64_t j = 0; j < n; j++) skf_set(made.a, i, j, root * skf_get(problem->a, i, j));
    for (int64_t j = 0; j < k; j++) skf_set(made.b, i, j, root * skf_get(problem->b, i, j));
  }
  for (int64_t j = 0; j < n; j++) {
    if (problem->ridge > 0) skf_set(made.a, m + j, j, sqrt(problem->ridge));
    made.lengths[j] = frobenius_norm(skf_col_range(made.a, j, 1));
    if (made.lengths[j] == 0) made.lengths[j] = 1;
  }
  made.unit = scaled(NULL, made.a, made.lengths);
  const double *values = singular_values(made.unit);
  double cut = (skf_is_single(problem->a.dtype) ? 4 : 64) * made.epsilon * values[0];
  while (made.rank < n && values[made.rank] > cut) made.rank++;
  made.largest = values[0];
  made.condition = made.rank ? values[0] / values[made.rank - 1] : 1;
  return made;
}

static double distance(skf_matrix got, skf_matrix wanted) {
  double size = frobenius_norm(wanted);
  return relative_error(got, wanted) * (size > 0 ? size : 1);
}

/* How far rounding may move the residual of one right-hand side, given x for unit columns. */
static double residual_noise(const linear_system *made, skf_matrix b, skf_matrix y) {
  return slack * made->epsilon * (frobenius_norm(b) + made->largest * frobenius_norm(y));
}

static void check_full_rank(const member_problem *problem, const linear_system *made,
                            int64_t target, const member_answer *got) {
  skf_matrix b = skf_col_range(made->b, target, 1), x = skf_col_range(got->x, target, 1);
  double length = frobenius_norm(b), condition = made->condition;
  if (length == 0) {
    CHECK(frobenius_norm(x) == 0);
    return;
  }
  skf_matrix y = scaled(made->lengths, scaled(NULL, x, NULL), &length);
  b = scaled(NULL, b, &length);
  verdict judged = judge_solution(made->unit, b, y);
  CHECK_AT_MOST(judged.backward_error, slack * made->epsilon);
  int64_t rank, freedom = made->used_rows - made->rank;
  skf_matrix theirs = gelsd_solution(made->unit, b, 0, &rank);
  double noise = residual_noise(made, b, y);
  CHECK_AT_MOST(distance(y, theirs),
                condition * (4 * noise + slack * made->epsilon * condition * judged.residual));
  for (int64_t j = 0; got->standard_errors.data && j < x.rows; j++) {
    double error = creal(skf_get(got->standard_errors, j, target)) * made->lengths[j] / length;
    double spread = creal(skf_get(judged.deviations, j, 0)) / sqrt((double)freedom);
    if (freedom <= 0 || problem->ridge > 0)
      CHECK(isnan(error));
    else
      CHECK_AT_MOST(fabs(error / spread - judged.residual),
                    noise + slack * made->epsilon * condition * judged.residual);
  }
}

/* The bound is that of the matrix in the user's units, cut at the same rank. */
static void check_shortest(const linear_system *made, const member_answer *got) {
  if (!made->rank) {
    CHECK(frobenius_norm(got->x) == 0);
    return;
  }
  const double *values = singular_values(made->a);
  double condition = values[0] / values[made->rank - 1];
  double dropped = fmax(values[made->rank] / values[0], made->epsilon);
  int64_t rank;
  skf_matrix theirs = gelsd_solution(made->a, made->b, sqrt(dropped / condition), &rank);
  double residual = frobenius_norm(residual_of(made->a, made->b, theirs));
  CHECK(rank == made->rank);
  CHECK_AT_MOST(
      distance(got->x, theirs),
      2 * slack * dropped * condition *
          (frobenius_norm(theirs) + (frobenius_norm(made->b) + condition * residual) / values[0]));
}

static void check_residual(const linear_system *made, int64_t target, const member_answer *got) {
  skf_matrix b = skf_col_range(made->b, target, 1), x = skf_col_range(got->x, target, 1);
  double actual = frobenius_norm(skf_row_range(residual_of(made->a, b, x), 0, made->data_rows));
  /* A cut changes A by up to the rank tolerance. */
  double noise = residual_noise(made, b, scaled(made->lengths, x, NULL));
  CHECK_AT_MOST(fabs(creal(skf_get(got->residual_norms, target, 0)) - actual),
                (made->rank < x.rows ? 8 : 1) * noise + 1e-8 * actual);
}

static void check_r(const linear_system *made, skf_matrix r) {
  bool triangular = true;
  for (int64_t j = 0; j < r.cols; j++) {
    triangular &= creal(skf_get(r, j, j)) >= 0 && cimag(skf_get(r, j, j)) == 0;
    for (int64_t i = j + 1; i < r.rows; i++) triangular &= skf_get(r, i, j) == 0;
  }
  CHECK(triangular);
  skf_matrix unit = scaled(NULL, r, made->lengths);
  CHECK_AT_MOST(relative_error(matrix_product(unit, true, unit),
                               matrix_product(made->unit, true, made->unit)),
                4 * slack * made->epsilon);
}

void check_member(const member_problem *problem, const member_answer *got) {
  linear_system made = system_of(problem);
  int64_t n = made.a.cols, side = skf_min(skf_max(made.used_rows, 1), n);
  int64_t rank = problem->a.rows < n ? skf_min(made.rank, made.used_rows) : made.rank;
  CHECK_STATUS(got->status, rank < side ? SKF_RANK_DEFICIENT : SKF_OK);
  if (made.rank < n) check_shortest(&made, got);
  for (int64_t target = 0; made.rank == n && target < made.b.cols; target++)
    check_full_rank(problem, &made, target, got);
  if (!got->r.data) return;
  check(got->rank == rank, __FILE__, __LINE__, "the rank is %d, not %d", got->rank, (int)rank);
  CHECK(got->minimum_norm == 1);
  /* A wide member is judged by its rows; a deficient one by the columns that were kept. */
  double factor = made.rank == n ? 2 : 4 * sqrt((double)n);
  CHECK(got->condition >= 0.99);
  if (problem->a.rows >= n)
    CHECK_AT_MOST(fmax(got->condition / made.condition, made.condition / got->condition), factor);
  for (int64_t target = 0; target < made.b.cols; target++) check_residual(&made, target, got);
  check_r(&made, got->r);
}

void check_answers(const member_problem *members, int64_t count, batch_answer got) {
  CHECK(skf_has_answer(got.status));
  for (int64_t p = 0; p < count; p++) check_member(&members[p], &got.members[p]);
}

void check_all(batch_request asked) {
  check_answers(asked.members, asked.count, solve_members(asked));
}

static bool all_nan(skf_matrix m) {
  bool all = true;
  for (int64_t j = 0; j < m.cols; j++)
    for (int64_t i = 0; i < m.rows; i++) all &= isnan(creal(skf_get(m, i, j))) != 0;
  return all;
}

void check_failed_member(const member_answer *got, skf_status status) {
  CHECK_STATUS(got->status, status);
  CHECK(all_nan(got->x) && all_nan(got->standard_errors) && all_nan(got->r));
  CHECK(all_nan(got->residual_norms) && got->rank == 0 && (!got->r.data || isnan(got->condition)));
}

bool same_answer(const member_answer *first, const member_answer *second) {
  if (first->status != second->status || !same_bytes(first->x, second->x)) return false;
  return !first->r.data || (first->rank == second->rank && first->condition == second->condition &&
                            same_bytes(first->standard_errors, second->standard_errors) &&
                            same_bytes(first->r, second->r) &&
                            same_bytes(first->residual_norms, second->residual_norms));
}
