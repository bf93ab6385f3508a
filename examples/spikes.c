/* Finds 12 spikes among 4,096 entries from 200 of their Hadamard coefficients, without being told
 * how many there are, and without ever forming the matrix. */
#include <math.h>
#include <sketchfit/recover.h>
#include <stdio.h>

enum { SIZE = 4096, SAMPLES = 200, SPIKES = 12 };

static double truth[SIZE], found[SIZE], samples[SAMPLES];

/* Some rows of the transform, drawn at random. */
static skf_status make_operator(skf_context *ctx, skf_operator **a) {
  skf_transform hadamard = {
      .size = sizeof hadamard, .shape = {SIZE}, .kind = SKF_TRANSFORM_HADAMARD};
  skf_group uniform = {.outcomes = SIZE, .count = SAMPLES};
  skf_operator *transform = NULL, *rows = NULL;
  skf_status status = skf_operator_transform(ctx, &hadamard, &transform);
  if (status == SKF_OK) status = skf_operator_draw(ctx, SIZE, &(skf_design){&uniform, 1}, 1, &rows);
  if (status == SKF_OK) status = skf_operator_product(ctx, rows, transform, a);
  skf_operator_destroy(transform);
  skf_operator_destroy(rows);
  return status;
}

int main(void) {
  for (int spike = 1; spike <= SPIKES; spike++) truth[spike * spike * 331 % SIZE] = cos(spike);
  skf_matrix signal = skf_view(truth, SIZE, 1, SKF_COLUMN_MAJOR, SKF_FLOAT64);
  skf_matrix b = skf_view(samples, SAMPLES, 1, SKF_COLUMN_MAJOR, SKF_FLOAT64);
  skf_matrix x = skf_view(found, SIZE, 1, SKF_COLUMN_MAJOR, SKF_FLOAT64);
  skf_model model = {.size = sizeof model, .kind = SKF_MODEL_SPARSE};
  skf_recover_report report = {.size = sizeof report};
  skf_context *ctx;
  skf_operator *a = NULL;

  skf_status status = skf_context_create(NULL, &ctx);
  if (status == SKF_OK) status = make_operator(ctx, &a);
  if (status == SKF_OK) status = skf_operator_apply(ctx, a, 0, &signal, &b);
  if (status == SKF_OK) status = skf_recover(ctx, a, &b, &model, NULL, &x, &report);
  if (status != SKF_OK) fprintf(stderr, "%s\n", skf_message(ctx));
  skf_operator_destroy(a);
  skf_context_destroy(ctx);
  if (status != SKF_OK) return 1;

  double error = 0;
  for (int i = 0; i < SIZE; i++) error = fmax(error, fabs(found[i] - truth[i]));
  printf("%d spikes, fit %s, largest error %.1e\n", (int)report.sparsity,
         skf_recover_stop_name(report.stop), error);
  return error > 1e-12;
}
