/* Fits one regression to rows that lie on many ranks: mpirun -n 4 mpi_regression [ROWS]
 *
 * Each rank makes its own share of the rows. All get the same coefficients and standard errors,
 * after exchanging a few kilobytes. */
#include <math.h>
#include <sketchfit/mpi.h>
#include <sketchfit/sketchfit.h>
#include <stdio.h>
#include <stdlib.h>

enum { WAVES = 4, UNKNOWNS = WAVES + 1 };
static const double truth[UNKNOWNS] = {10, 2, -3, 0.5, 0};

/* A row depends only on its number, so the problem is the same on any number of ranks. */
static void make_row(int64_t row, double a[WAVES], double *b) {
  *b = truth[0] + 0.1 * sin(0.37 * (double)row * (double)row);
  for (int j = 0; j < WAVES; j++) {
    a[j] = cos(0.001 * (j + 1) * (double)row);
    *b += truth[j + 1] * a[j];
  }
}

static skf_status fit(skf_context *ctx, int64_t rows, double x[UNKNOWNS], double errors[UNKNOWNS],
                      skf_lstsq_report *report) {
  int64_t first = rows * skf_rank(ctx) / skf_rank_count(ctx);
  int64_t count = rows * (skf_rank(ctx) + 1) / skf_rank_count(ctx) - first;
  double *a = malloc((size_t)(count + 1) * (WAVES + 1) * sizeof *a);
  /* This takes the place of the solve, which then fails on the other ranks. */
  if (!a) return skf_ranks_agree(ctx, SKF_OUT_OF_MEMORY, "there is no room for the rows");
  double *b = a + count * WAVES;
  for (int64_t i = 0; i < count; i++) make_row(first + i, a + i * WAVES, b + i);

  skf_matrix a_view = skf_view(a, count, WAVES, SKF_ROW_MAJOR, SKF_FLOAT64);
  skf_matrix b_view = skf_view(b, count, 1, SKF_ROW_MAJOR, SKF_FLOAT64);
  skf_matrix x_view = skf_view(x, UNKNOWNS, 1, SKF_ROW_MAJOR, SKF_FLOAT64);
  skf_matrix errors_view = skf_view(errors, UNKNOWNS, 1, SKF_ROW_MAJOR, SKF_FLOAT64);
  skf_lstsq_options options = {
      .size = sizeof options, .intercept = 1, .standard_errors = &errors_view};
  skf_status status = skf_lstsq(ctx, &a_view, &b_view, &options, &x_view, report);
  free(a);
  return status;
}

int main(int argc, char **argv) {
  int provided;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
  int64_t rows = argc > 1 ? atoll(argv[1]) : 1000000;
  double x[UNKNOWNS] = {0}, errors[UNKNOWNS] = {0};
  skf_lstsq_report report = {.size = sizeof report};
  skf_context *ctx;
  skf_status status = skf_mpi_context_create(MPI_COMM_WORLD, NULL, &ctx);
  if (status == SKF_OK) status = fit(ctx, rows, x, errors, &report);

  int speaks = skf_rank(ctx) == 0, sound = status == SKF_OK;
  if (speaks && !sound) fprintf(stderr, "%s: %s\n", skf_status_name(status), skf_message(ctx));
  if (speaks && sound)
    printf("%lld rows on %d ranks in %.3g s\n", (long long)report.rows, skf_rank_count(ctx),
           report.seconds);
  for (int j = 0; j < UNKNOWNS && status == SKF_OK; j++) {
    if (speaks) printf("x[%d] = %9.5f +- %.5f  (true: %g)\n", j, x[j], errors[j], truth[j]);
    sound &= fabs(x[j] - truth[j]) < 6 * errors[j];
  }
  skf_context_destroy(ctx);
  MPI_Finalize();
  return !sound;
}
