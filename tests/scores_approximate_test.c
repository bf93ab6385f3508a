/* Approximate leverage, against an SVD. */
#include "support/leverage.h"

/* Rows of very uneven lengths, of which three stand alone, and a target with an outlier. */
static skf_rows uneven_rows(int64_t m, int64_t n, skf_dtype dtype) {
  skf_rows rows = random_rows(m, n, 1, dtype);
  for (int64_t i = 0; i < m; i++) scale_column(skf_transposed(rows.a), i, i < 3 ? 1e3 : 1 + i % 9);
  skf_set(rows.b, 11, 0, 1e4);
  return rows;
}

static void check_estimates(scored got, const skf_rows *rows, double factor) {
  leverage wanted = svd_leverage(rows, skf_width(rows));
  if (!CHECK_OK(got.status)) return;
  CHECK(got.report.kind == SKF_SCORES_APPROXIMATE && got.report.rank == wanted.rank);
  CHECK_AT_MOST(fabs(sum_of(got.scores, rows->a.rows) / (double)wanted.rank - 1), 0.15);
  for (int64_t i = 0; i < rows->a.rows; i++)
    if (!CHECK_AT_MOST(got.scores[i], factor * wanted.scores[i] + 1e-20) ||
        !CHECK_AT_MOST(wanted.scores[i], factor * got.scores[i] + 1e-20))
      return;
}

TEST(a_sketch_gives_every_score_within_a_factor) {
  for (int trial = 0; trial < trial_count(24, 6); trial++) {
    skf_rows rows = uneven_rows(900, 10, (skf_dtype)(trial % 4));
    if (trial % 3 == 1)
      for (int64_t i = 0; i < 900; i++) skf_set(rows.a, i, 4, 2 * skf_get(rows.a, i, 2));
    if (trial % 2 == 0) scale_column(rows.a, 3, trial % 4 ? 1e-250 : 1e250);
    skf_scores_options options = {
        .kind = SKF_SCORES_APPROXIMATE, .sketch_rows = 400, .seed = trial};
    scored got = score_by((route)(trial % ROUTES), rows, options);
    check_estimates(got, &rows, 1.6);
    CHECK(got.report.reads == (trial % 2 ? 2 : 4));
    free_matrices();
  }
}

TEST(many_columns_are_projected) {
  for (int trial = 0; trial < trial_count(2, 1); trial++) {
    skf_rows rows = uneven_rows(400, 131, trial ? SKF_COMPLEX64 : SKF_FLOAT64);
    for (int64_t i = 0; trial && i < 400; i++) skf_set(rows.a, i, 4, skf_get(rows.a, i, 2));
    skf_scores_options options = {.kind = SKF_SCORES_APPROXIMATE, .sketch_rows = 600};
    check_estimates(score_by(ROUTE_DEFAULT, rows, options), &rows, 3);
  }
}

TEST(the_sketch_is_used_only_where_it_repays) {
  const skf_scores_options options = {.kind = SKF_SCORES_APPROXIMATE};
  skf_rows rows = {.a = random_matrix(300, 5, SKF_FLOAT64)};
  scored got = score_by(ROUTE_DEFAULT, rows, options);
  check_scores(got, svd_leverage(&rows, 5).scores, 300, 1e-10);
  CHECK(got.report.kind == SKF_SCORES_LEVERAGE);
  if (backend == TEST_EMULATED) return;
  rows.a = random_matrix(8200, 260, SKF_FLOAT32);
  got = score_by(ROUTE_DEFAULT, rows, options);
  CHECK(got.status == SKF_OK && got.report.kind == SKF_SCORES_LEVERAGE);
  rows.a = skf_col_range(rows.a, 0, 256);
  got = score_by(ROUTE_DEFAULT, rows, options);
  CHECK(got.status == SKF_OK && got.report.kind == SKF_SCORES_APPROXIMATE);
  CHECK_AT_MOST(fabs(sum_of(got.scores, 8200) / 256 - 1), 0.1);
}
