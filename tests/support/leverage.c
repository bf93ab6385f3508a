#include "support/leverage.h"

#include <lapacke.h>

#include "support/blocks.h"
#include "support/reference.h"

scored score_by(route way, skf_rows rows, skf_scores_options options) {
  request asked = {0};
  take_route(way, &asked);
  int64_t count = rows.a.rows / skf_max(options.block_rows, 1);
  skf_matrix scores = padded_matrix(count, 1, SKF_FLOAT64, rows.a.layout, random_integer(0, 1));
  skf_matrix *views[] = {&rows.a, &rows.b, &rows.weights, &scores};
  for (int i = 0; i < 4 && !asked.from_host && backend != TEST_CPU; i++)
    if (views[i]->data) *views[i] = placed(*views[i]);
  options.size = sizeof options;
  options.intercept = rows.lead == SKF_LEAD_ONES;
  if (rows.b.data) options.target = &rows.b;
  if (rows.weights.data) options.weights = &rows.weights;
  scored got = {.report.size = sizeof got.report};
  got.status = skf_scores(context, &rows.a, &options, &scores, &got.report);
  got.scores = converted(fetched(scores), SKF_FLOAT64, SKF_COLUMN_MAJOR, 0).data;
  return got;
}

/* With spare columns, because OpenBLAS's complex kernels read a little past their arguments. */
static skf_matrix unit_columns(const skf_rows *rows, int64_t columns) {
  skf_matrix m = zero_matrix(rows->a.rows, columns + 2, SKF_COMPLEX128);
  for (m.cols = 0; m.cols < columns; m.cols++) {
    long double squares = 0;
    for (int64_t i = 0; i < m.rows; i++) {
      wide_complex entry = block_entry(rows, NULL, i, m.cols);
      squares += creall(entry * conjl(entry));
    }
    for (int64_t i = 0; i < m.rows && squares > 0; i++)
      skf_set(m, i, m.cols, block_entry(rows, NULL, i, m.cols) / sqrtl(squares));
  }
  return m;
}

leverage svd_leverage(const skf_rows *rows, int64_t columns) {
  skf_matrix u = unit_columns(rows, columns);
  int64_t side = skf_min(u.rows, columns);
  double *values = new_matrix(2 * side, 1, SKF_FLOAT64).data;
  CHECK(LAPACKE_zgesvd(LAPACK_COL_MAJOR, 'O', 'N', u.rows, columns, u.data, u.ld, values, NULL, 1,
                       NULL, 1, values + side) == 0);
  leverage found = {.scores = zero_matrix(u.rows, 1, SKF_FLOAT64).data, .condition = 1};
  double cut = skf_rank_tolerance(rows->a.dtype) * values[0];
  for (; found.rank < side && values[found.rank] > cut; found.rank++) {
    found.condition = values[0] / values[found.rank];
    for (int64_t i = 0; i < u.rows; i++) {
      double complex entry = skf_get(u, i, found.rank);
      found.scores[i] += creal(entry * conj(entry));
    }
  }
  return found;
}

double leverage_tolerance(skf_dtype dtype, double condition) {
  return fmax(1e-10, 16 * skf_epsilon(dtype) * condition);
}

skf_matrix graded_matrix(int64_t rows, int64_t cols, int64_t rank, double condition,
                         skf_dtype dtype) {
  skf_dtype work = skf_work_dtype(dtype);
  skf_matrix left = orthonormal_basis(random_matrix(rows, rank, work));
  skf_matrix right = orthonormal_basis(random_matrix(cols, rank, work));
  for (int64_t j = 1; j < rank; j++)
    for (int64_t i = 0; i < cols; i++)
      skf_set(right, i, j, skf_get(right, i, j) * pow(condition, -(double)j / (double)(rank - 1)));
  return converted(matrix_product(left, false, skf_transposed(right)), dtype,
                   (skf_layout)random_integer(0, 1), random_integer(0, 1));
}

void check_scores(scored got, const double *wanted, int64_t count, double tolerance) {
  if (!CHECK_OK(got.status)) return;
  for (int64_t i = 0; i < count; i++)
    if (!CHECK_AT_MOST(fabs(got.scores[i] - wanted[i]), tolerance)) return;
}

double sum_of(const double *values, int64_t count) {
  long double sum = 0;
  for (int64_t i = 0; i < count; i++) sum += values[i];
  return (double)sum;
}

skf_rows random_rows(int64_t m, int64_t n, int64_t targets, skf_dtype dtype) {
  block_form form = random_form(m, n, targets, dtype);
  if (form.lead) form.lead = SKF_LEAD_ONES;
  return random_block(form).host;
}

void scale_column(skf_matrix m, int64_t col, double factor) {
  for (int64_t i = 0; i < m.rows; i++) skf_set(m, i, col, skf_get(m, i, col) * factor);
}
