/* Calls skf_scores on the back end under test, and finds leverage independently by an SVD. */
#ifndef TEST_LEVERAGE_H
#define TEST_LEVERAGE_H

#include "support/solving.h"

typedef struct {
  skf_status status;
  const double *scores; /* on the host */
  skf_scores_report report;
} scored;

/* Of rows in host memory, whose b and weights may have NULL data. The options' size, target,
 * weights and intercept are filled in. */
scored score_by(route way, skf_rows rows, skf_scores_options options);

typedef struct {
  double *scores;
  int64_t rank;
  double condition; /* with unit columns, of the part that was kept */
} leverage;

/* Of the first `columns` of [M T], by gesvd with unit columns and the rank rule. */
leverage svd_leverage(const skf_rows *rows, int64_t columns);

/* The accuracy that exact leverage promises. */
double leverage_tolerance(skf_dtype dtype, double condition);

/* A random matrix of this rank, whose singular values fall evenly from 1 to 1 / condition. */
skf_matrix graded_matrix(int64_t rows, int64_t cols, int64_t rank, double condition,
                         skf_dtype dtype);

/* In host memory, with random layouts, weights and intercept. `n` counts the intercept. */
skf_rows random_rows(int64_t m, int64_t n, int64_t targets, skf_dtype dtype);

void scale_column(skf_matrix m, int64_t col, double factor);

/* Checks the status, and that every score is within the tolerance. */
void check_scores(scored got, const double *wanted, int64_t count, double tolerance);
double sum_of(const double *values, int64_t count);

#endif
