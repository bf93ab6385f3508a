/* Row sources other than a matrix. */
#include "lstsq/solve.h"
#include "support/reference.h"
#include "support/solving.h"

/* Hands out a matrix in blocks of random heights, empty and very short ones among them. */
typedef struct {
  skf_source source;
  skf_rows whole;
  int reads;
} ragged_source;

static skf_status read_ragged(skf_source *source, skf_visitor visit, void *user) {
  ragged_source *self = (ragged_source *)source;
  self->reads++;
  for (int64_t first = 0, count; first < self->whole.a.rows; first += count) {
    count = skf_min(random_integer(0, random_integer(0, 1) ? 5 : 400), self->whole.a.rows - first);
    skf_rows block = skf_rows_range(self->whole, first, count);
    SKF_TRY(visit(user, &block));
  }
  return SKF_OK;
}

static skf_status solve_ragged(skf_matrix a, skf_matrix b, bool rereadable, skf_matrix x,
                               skf_outcome *outcome) {
  ragged_source rows = {.whole = {.a = placed(a), .b = placed(b)}};
  rows.source = (skf_source){.engine = test_engine(),
                             .unknowns = a.cols,
                             .targets = b.cols,
                             .dtype = a.dtype,
                             .budget = 1 << 20,
                             .rereadable = rereadable,
                             .read = read_ragged};
  *outcome = (skf_outcome){0};
  skf_status status = skf_solve_source(&rows.source, &(skf_problem){0}, x, outcome);
  if (!rereadable) CHECK(rows.reads == 1);
  return skf_call_end(context, status, true);
}

TEST(any_split_of_the_rows_gives_qr_accuracy) {
  for (int trial = 0; trial < trial_count(96, 12); trial++) {
    describe_case("trial %d", trial);
    skf_matrix a = new_matrix(2000, 3 + trial % 14, trial % 3 ? SKF_FLOAT64 : SKF_COMPLEX128);
    for (int64_t i = 0; i < a.rows; i++) {
      /* Sorted, so that each block is far worse conditioned than the whole; and one rare column. */
      for (int64_t j = 0; j < a.cols; j++) skf_set(a, i, j, pow(i / 2000.0, j) * sqrt(2 * j + 1));
      skf_set(a, i, a.cols - 1, i > 1990 ? 15 * random_normal(a.dtype) : 0);
    }
    skf_matrix b = trial % 4 ? random_matrix(a.rows, 1, a.dtype)
                             : matrix_product(a, false, random_matrix(a.cols, 1, a.dtype));
    skf_matrix x = new_matrix(a.cols, 1, a.dtype);
    skf_outcome outcome;
    CHECK_OK(solve_ragged(a, b, trial % 5 == 0, x, &outcome));
    CHECK(outcome.rank == a.cols && outcome.used_rows == a.rows);
    verdict truth = judge_solution(a, b, x);
    CHECK_AT_MOST(truth.backward_error / skf_epsilon(a.dtype), 16);
    CHECK_AT_MOST(fabs(outcome.residual_norm - truth.residual),
                  16 * skf_epsilon(a.dtype) *
                          (frobenius_norm(a) * frobenius_norm(x) + frobenius_norm(b)) +
                      1e-8 * truth.residual);
    free_matrices();
  }
}

TEST(a_stream_may_change_magnitude_and_lose_rank) {
  skf_matrix a = random_matrix(1500, 4, SKF_FLOAT64), b = new_matrix(1500, 1, SKF_FLOAT64);
  for (int64_t i = 0; i < a.rows; i++) {
    double size = i < 500 ? 1e-250 : i < 1000 ? 1 : 1e250;
    for (int64_t j = 0; j < 3; j++) skf_set(a, i, j, size * skf_get(a, i, j));
    skf_set(a, i, 3, skf_get(a, i, 0));
    skf_set(b, i, 0, 2 * skf_get(a, i, 0) - skf_get(a, i, 2));
  }
  skf_matrix x = new_matrix(4, 1, SKF_FLOAT64);
  skf_outcome outcome;
  CHECK_OK(solve_ragged(a, b, false, x, &outcome));
  CHECK(outcome.rank == 3);
  CHECK_AT_MOST(relative_error(x, listed_matrix(4, 1, (double[]){1, 0, -1, 1})), 1e-14);
}
