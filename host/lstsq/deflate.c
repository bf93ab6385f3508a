#include "lstsq/deflate.h"

#include <float.h>

#include "lstsq/algebra.h"

static const double negligible = 512 * DBL_EPSILON;

/* Rotation i mixes row i with the row being removed, a column at a time. */
static void remove_row(double complex *p, int64_t n, int64_t row, double *cosines,
                       double complex *sines) {
  for (int64_t col = row + 1; col < n; col++) {
    double complex *column = p + col * n, loose = column[row];
    for (int64_t i = row + 1; i < col; i++) {
      double complex kept = column[i];
      column[i] = cosines[i] * kept + conj(sines[i]) * loose;
      loose = cosines[i] * loose - sines[i] * kept;
    }
    double length = hypot(creal(column[col]), cabs(loose));
    cosines[col] = length > 0 ? creal(column[col]) / length : 1;
    sines[col] = length > 0 ? loose / length : 0;
    column[col] = length;
    column[row] = 0;
  }
  p[row + row * n] = fmax(creal(p[row + row * n]), DBL_EPSILON);
}

skf_status skf_deflate(skf_context *ctx, skf_matrix p) {
  skf_mark mark = skf_scratch_mark(ctx);
  int64_t n = p.cols, first = 0;
  double *reals;
  SKF_TRY(skf_scratch_doubles(ctx, n, &reals));
  SKF_TRY(skf_read_diagonal(ctx, p, reals));
  while (first < n && reals[first] > negligible) first++;
  if (first < n) {
    skf_matrix host, promoted;
    SKF_TRY(skf_on_host(ctx, p, &host));
    SKF_TRY(skf_work_matrix(&ctx->cpu, n, n + 1, SKF_COMPLEX128, &promoted));
    double complex *entries = promoted.data, *sines = entries + n * n;
    promoted.cols = n;
    SKF_TRY(skf_store(ctx, host, promoted));
    for (int64_t row = first; row < n; row++)
      if (creal(entries[row + row * n]) <= negligible) remove_row(entries, n, row, reals, sines);
    SKF_TRY(skf_store(ctx, promoted, p));
  }
  skf_scratch_rewind(ctx, mark);
  return SKF_OK;
}
