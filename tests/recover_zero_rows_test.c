/* Rows of zeros in A are no measurements: a verdict is the one that the other rows would give. */
#include "support/recoveries.h"

/* Puts `count` rows of zeros above m. */
static skf_matrix below_zeros(int64_t count, skf_matrix m) {
  skf_matrix longer = zero_matrix(count + m.rows, m.cols, m.dtype);
  for (int64_t col = 0; col < m.cols; col++)
    for (int64_t row = 0; row < m.rows; row++)
      skf_set(longer, count + row, col, skf_get(m, row, col));
  return longer;
}

TEST(a_union_does_not_settle_on_noise) {
  skf_matrix vectors = random_matrix(30, 20, SKF_FLOAT64);
  skf_matrix a = below_zeros(74, random_matrix(6, 30, SKF_FLOAT64));
  skf_matrix b = below_zeros(74, random_matrix(6, 1, SKF_FLOAT64));
  skf_model model = {.kind = SKF_MODEL_UNION, .pieces = 4, .vectors = &vectors};
  CHECK(recover_dense(a, b, model, DEFAULTS).report.stop == SKF_RECOVER_STALLED);
  CHECK(recover_dense(a, with_noise(b, 1e-3), model, DEFAULTS).report.stop == SKF_RECOVER_STALLED);

  int64_t indices[80];
  double weights[80];
  for (int64_t row = 0; row < 80; row++) {
    indices[row] = row % 30;
    weights[row] = row >= 74;
  }
  skf_operator *weighted;
  CHECK_OK(skf_operator_entries(context, 30, 80, indices, weights, &weighted));
  CHECK(recover_by(weighted, 30, b, model, DEFAULTS).report.stop == SKF_RECOVER_STALLED);
  skf_operator_destroy(weighted);
}

TEST(a_sparse_fit_keeps_its_verdict_and_its_error_estimate) {
  const skf_dtype dtypes[] = {SKF_FLOAT32, SKF_COMPLEX128};
  for (int at = 0; at < 2; at++) {
    describe_case("%s", skf_dtype_name(dtypes[at]));
    skf_matrix a = random_matrix(40, 60, dtypes[at]), x = zero_matrix(60, 1, a.dtype);
    add_nonzeros(x, 2, 1, true);
    skf_matrix b = with_noise(matrix_product(a, false, x), 1e-3);
    skf_model model = SPARSE(at || backend == TEST_EMULATED ? 2 : 0);
    recovered plain = recover_dense(a, b, model, DEFAULTS);
    recovered padded = recover_dense(below_zeros(200, a), below_zeros(200, b), model, DEFAULTS);
    CHECK(plain.report.stop == SKF_RECOVER_SETTLED && padded.report.stop == SKF_RECOVER_SETTLED);
    CHECK_AT_MOST(relative_error(padded.x, plain.x), 1e-6);
    CHECK_AT_MOST(fabs(padded.report.error_estimate / plain.report.error_estimate - 1), 1e-6);
  }
}

TEST(too_few_other_rows_are_refused) {
  skf_matrix a = below_zeros(20, random_matrix(4, 30, SKF_FLOAT64));
  skf_matrix b = below_zeros(20, random_matrix(4, 1, SKF_FLOAT64));
  skf_set(a, 23, 0, 0); /* a row counts although its first entry is zero */
  CHECK_STATUS(recover_dense(a, b, SPARSE(5), DEFAULTS).status, SKF_INVALID_ARGUMENT);
  CHECK_MESSAGE("only 4 measurements");
  CHECK_STATUS(recover_dense(multiple_of(0, a), b, SPARSE(1), DEFAULTS).status,
               SKF_INVALID_ARGUMENT);
  CHECK_MESSAGE("A is zero");
}
