/* Tomography from few angles. The rays are rows of a sparse matrix, the image has few Haar
 * coefficients, and l1 recovery finds it from fewer rays than it has pixels. */
#include <math.h>
#include <sketchfit/recover.h>
#include <sketchfit/sparse.h>
#include <stdio.h>
#include <stdlib.h>

enum { SIDE = 32, PIXELS = SIDE * SIDE, ANGLES = 16, OFFSETS = 36, RAYS = ANGLES * OFFSETS };
enum { STEPS = 3 * SIDE }; /* along a ray, half a pixel each */

static void require(skf_context *ctx, skf_status status) {
  if (status == SKF_OK) return;
  fprintf(stderr, "%s\n", skf_message(ctx));
  exit(EXIT_FAILURE);
}

/* A row sums the image along a line. A column may repeat within a row: its entries add up. */
static skf_csr radon_matrix(void) {
  static int32_t offsets[RAYS + 1], columns[RAYS * STEPS];
  static double lengths[RAYS * STEPS];
  int32_t entries = 0;
  for (int ray = 0; ray < RAYS; ray++) {
    double angle = acos(-1) * (ray % ANGLES + 0.5) / ANGLES;
    int place = ray / ANGLES;
    double offset = place - (OFFSETS - 1) / 2.0;
    for (int step = 0; step < STEPS; step++) {
      double along = (step - STEPS / 2.0) / 2;
      double x = SIDE / 2.0 + offset * cos(angle) - along * sin(angle);
      double y = SIDE / 2.0 + offset * sin(angle) + along * cos(angle);
      if (x < 0 || x >= SIDE || y < 0 || y >= SIDE) continue;
      columns[entries] = (int)y * SIDE + (int)x;
      lengths[entries++] = 0.5;
    }
    offsets[ray + 1] = entries;
  }
  return (skf_csr){offsets, columns, lengths, RAYS, PIXELS, entries, .index_type = SKF_INDEX32};
}

static double phantom(int row, int col) {
  double body = row >= 4 && row < 28 && col >= 6 && col < 26;
  double bone = row >= 9 && row < 14 && col >= 10 && col < 20;
  double cavity = hypot(row - 20.5, col - 18.5) < 3;
  return body + 1.5 * bone - cavity;
}

int main(void) {
  static double truth[PIXELS], sinogram[RAYS], coefficients[PIXELS], image[PIXELS];
  for (int i = 0; i < PIXELS; i++) truth[i] = phantom(i / SIDE, i % SIDE);
  skf_matrix exact = skf_view(truth, PIXELS, 1, SKF_COLUMN_MAJOR, SKF_FLOAT64);
  skf_matrix b = skf_view(sinogram, RAYS, 1, SKF_COLUMN_MAJOR, SKF_FLOAT64);
  skf_matrix x = skf_view(coefficients, PIXELS, 1, SKF_COLUMN_MAJOR, SKF_FLOAT64);
  skf_matrix found = skf_view(image, PIXELS, 1, SKF_COLUMN_MAJOR, SKF_FLOAT64);

  skf_context *ctx;
  skf_status status = skf_context_create(NULL, &ctx);
  require(ctx, status);
  skf_csr rays = radon_matrix();
  skf_transform haar = {sizeof haar, {SIDE, SIDE}, .kind = SKF_TRANSFORM_WAVELET, .taps = 2};
  skf_operator *radon, *analysis, *synthesis, *a;
  require(ctx, skf_operator_sparse(ctx, &rays, &radon));
  require(ctx, skf_operator_transform(ctx, &haar, &analysis));
  require(ctx, skf_operator_adjoint(ctx, analysis, &synthesis));
  require(ctx, skf_operator_product(ctx, radon, synthesis, &a));

  require(ctx, skf_operator_apply(ctx, radon, 0, &exact, &b));
  skf_model model = {.size = sizeof model, .kind = SKF_MODEL_SPARSE};
  skf_recover_options options = {.size = sizeof options, .l1 = 1};
  skf_recover_report report = {.size = sizeof report};
  require(ctx, skf_recover(ctx, a, &b, &model, &options, &x, &report));
  require(ctx, skf_operator_apply(ctx, synthesis, 0, &x, &found));

  double error = 0;
  for (int i = 0; i < PIXELS; i++) {
    error = fmax(error, fabs(image[i] - truth[i]));
    printf("%s%s",
           image[i] > 1.7   ? "##"
           : image[i] > 0.5 ? "::"
                            : "  ",
           (i + 1) % SIDE ? "" : "\n");
  }
  printf("%d pixels from %d rays, with %ld wavelets: the largest error is %.1e\n", PIXELS, RAYS,
         (long)report.sparsity, error);
  skf_operator *const made[] = {radon, analysis, synthesis, a};
  for (int i = 0; i < 4; i++) skf_operator_destroy(made[i]);
  skf_context_destroy(ctx);
  return error < 1e-6 ? EXIT_SUCCESS : EXIT_FAILURE;
}
