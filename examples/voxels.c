/* Fits a diffusion tensor to each of a million voxels, in one call: voxels [COUNT]
 *
 * Every voxel is measured under the same 64 gradients, so all share one 64 x 7 design. The
 * logarithm of a signal is linear in the seven unknowns, and its noise shrinks as the signal grows,
 * so each voxel has weights of its own: its squared signals. Every tenth voxel is background, with
 * none. */
#include <math.h>
#include <sketchfit/sketchfit.h>
#include <stdio.h>
#include <stdlib.h>

enum { GRADIENTS = 64, UNKNOWNS = 7 };

typedef struct {
  int64_t count;
  double design[GRADIENTS][UNKNOWNS];
  double (*log_signals)[GRADIENTS], (*weights)[GRADIENTS], (*fits)[UNKNOWNS];
  int32_t *ranks;
} scan;

/* Directions spiral over a sphere, with strengths of 0, 1 and 2 in turn. */
static void make_design(double design[GRADIENTS][UNKNOWNS]) {
  for (int i = 0; i < GRADIENTS; i++) {
    double z = 1 - (2 * i + 1.0) / GRADIENTS, radius = sqrt(1 - z * z), strength = i % 3;
    double x = radius * cos(2.4 * i), y = radius * sin(2.4 * i);
    const double products[UNKNOWNS - 1] = {x * x, y * y, z * z, 2 * x * y, 2 * x * z, 2 * y * z};
    design[i][0] = 1;
    for (int j = 1; j < UNKNOWNS; j++) design[i][j] = -strength * products[j - 1];
  }
}

static int is_background(int64_t voxel) { return voxel % 10 == 9; }

/* The logarithm of the unweighted signal, then the tensor's diagonal, then the rest of it. */
static double truth(int64_t voxel, int unknown) {
  double variation = (double)(voxel * (2 * unknown + 3) % 101) / 100;
  if (is_background(voxel)) return 0;
  return unknown <= 3 ? 0.5 + variation : 0.2 * variation - 0.1;
}

static void measure(scan *image) {
  make_design(image->design);
  for (int64_t voxel = 0; voxel < image->count; voxel++) {
    double tensor[UNKNOWNS];
    for (int j = 0; j < UNKNOWNS; j++) tensor[j] = truth(voxel, j);
    for (int i = 0; i < GRADIENTS; i++) {
      double log_signal = 0;
      for (int j = 0; j < UNKNOWNS; j++) log_signal += image->design[i][j] * tensor[j];
      image->log_signals[voxel][i] = log_signal;
      image->weights[voxel][i] = is_background(voxel) ? 0 : exp(2 * log_signal);
    }
  }
}

static skf_status fit(skf_context *ctx, scan *image, skf_batched_report *report) {
  int64_t count = image->count;
  skf_matrix design = skf_view(image->design, GRADIENTS, UNKNOWNS, SKF_ROW_MAJOR, SKF_FLOAT64);
  skf_batch a = skf_batch_strided(design, 0);
  skf_batch b =
      skf_batch_array(image->log_signals, count, GRADIENTS, 1, SKF_ROW_MAJOR, SKF_FLOAT64);
  skf_batch w = skf_batch_array(image->weights, count, GRADIENTS, 1, SKF_ROW_MAJOR, SKF_FLOAT64);
  skf_batch x = skf_batch_array(image->fits, count, UNKNOWNS, 1, SKF_ROW_MAJOR, SKF_FLOAT64);
  skf_batched_options options = {.size = sizeof options, .weights = &w, .ranks = image->ranks};
  return skf_lstsq_batched(ctx, count, &a, &b, &options, &x, report);
}

static int64_t count_wrong(const scan *image) {
  int64_t wrong = 0;
  for (int64_t voxel = 0; voxel < image->count; voxel++) {
    int right = image->ranks[voxel] == (is_background(voxel) ? 0 : UNKNOWNS);
    for (int j = 0; j < UNKNOWNS; j++)
      right &= fabs(image->fits[voxel][j] - truth(voxel, j)) < 1e-12;
    wrong += !right;
  }
  return wrong;
}

static int run(scan *image) {
  skf_context *ctx;
  skf_batched_report report = {.size = sizeof report};
  int64_t wrong = image->count;
  measure(image);
  skf_status status = skf_context_create(NULL, &ctx);
  if (status == SKF_OK) status = fit(ctx, image, &report);
  if (skf_has_answer(status)) {
    wrong = count_wrong(image);
    printf("%lld voxels fitted in %.3f s on the %s: %lld are background, %lld are wrong\n",
           (long long)report.count, report.seconds, report.device == SKF_DEVICE_CPU ? "CPU" : "GPU",
           (long long)report.deficient, (long long)wrong);
  } else {
    fprintf(stderr, "voxels: %s\n", skf_message(ctx));
  }
  skf_context_destroy(ctx);
  return wrong ? EXIT_FAILURE : EXIT_SUCCESS;
}

int main(int argc, char **argv) {
  char *rest = NULL;
  scan image = {.count = argc > 1 ? strtoll(argv[1], &rest, 10) : 1000000};
  if (argc > 2 || image.count < 1 || (rest && *rest)) {
    fputs("usage: voxels [COUNT]\n", stderr);
    return 2;
  }
  image.log_signals = calloc(image.count, sizeof *image.log_signals);
  image.weights = calloc(image.count, sizeof *image.weights);
  image.fits = calloc(image.count, sizeof *image.fits);
  image.ranks = calloc(image.count, sizeof *image.ranks);
  int result = EXIT_FAILURE;
  if (image.log_signals && image.weights && image.fits && image.ranks)
    result = run(&image);
  else
    fputs("voxels: out of memory\n", stderr);
  free(image.log_signals);
  free(image.weights);
  free(image.fits);
  free(image.ranks);
  return result;
}
