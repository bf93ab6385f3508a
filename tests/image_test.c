/* Image reconstruction and masks, on every back end. */
#include <sketchfit/image.h>
#include <stdlib.h>

#include "support/harness.h"
#include "support/hooks.h"
#include "support/operators.h"
#include "support/starve.h"

/* All are row-major, and `kspace` is zero where not sampled. */
typedef struct {
  skf_matrix truth, mask, maps, kspace;
} scan;

static skf_matrix picture(int64_t rows, int64_t cols, skf_dtype dtype) {
  return padded_matrix(rows, cols, dtype, SKF_ROW_MAJOR, 0);
}

static skf_matrix new_mask(int64_t rows, int64_t cols, skf_mask_options options, int64_t *count) {
  skf_matrix mask = placed(picture(rows, cols, SKF_FLOAT32));
  options.size = sizeof options;
  CHECK_OK(skf_mask(context, &options, &mask, count));
  return fetched(mask);
}

/* Four discs, seen by coils round the edge, whose sensitivities are far from even. */
static scan new_scan(int64_t rows, int64_t cols, int coils, double scale,
                     skf_mask_options sampling) {
  static const double discs[][4] = {
      {1, 0, 0, 0.9}, {-0.8, 0, 0, 0.8}, {0.3, 0.3, 0.2, 0.25}, {0.5, -0.3, -0.3, 0.1}};
  scan s = {picture(rows, cols, SKF_COMPLEX128), new_mask(rows, cols, sampling, NULL),
            .maps = picture(coils * rows, cols, SKF_COMPLEX128)};
  skf_matrix seen = new_matrix(rows * cols, coils, SKF_COMPLEX128);
  for (int64_t i = 0; i < rows * cols; i++) {
    int64_t row = i / cols, col = i % cols;
    double complex z =
        2.0 * col / skf_max(cols - 1, 1) - 1 + I * (2.0 * row / skf_max(rows - 1, 1) - 1);
    double value = 0;
    for (int d = 0; d < 4; d++)
      value += scale * discs[d][0] * (cabs(z - discs[d][1] - I * discs[d][2]) < discs[d][3]);
    skf_set(s.truth, row, col, value);
    for (int c = 0; c < coils; c++) {
      double complex centre = cexp(2 * M_PI * I * c / coils);
      double complex map = 30 * (c + 1) * cexp(-pow(cabs(z - centre), 2) + I * creal(z * centre));
      skf_set(s.maps, c * rows + row, col, map);
      skf_set(seen, i, c, coils > 1 ? map * value : value);
    }
  }
  skf_operator *fourier = new_transform((skf_transform){.shape = {rows, cols}, .centred = 1});
  seen = applied(fourier, false, seen);
  skf_operator_destroy(fourier);
  s.kspace = picture(coils * rows, cols, SKF_COMPLEX128);
  for (int64_t row = 0; row < coils * rows; row++)
    for (int64_t col = 0; col < cols; col++)
      skf_set(s.kspace, row, col,
              skf_get(s.mask, row % rows, col) *
                  skf_get(seen, row % rows * cols + col, row / rows));
  if (coils == 1) s.maps.data = NULL;
  return s;
}

static skf_status reconstruct(scan s, skf_dtype dtype, skf_image_options options, skf_matrix *image,
                              skf_image_report *report) {
  skf_matrix kspace =
      placed(converted(s.kspace, dtype, random_integer(0, 1), random_integer(0, 1)));
  skf_matrix result =
      placed(padded_matrix(s.truth.rows, s.truth.cols, dtype, random_integer(0, 1), 1));
  options.size = sizeof options;
  options.mask = s.mask.data ? &s.mask : NULL;
  options.maps = s.maps.data ? &s.maps : NULL;
  if (report) report->size = sizeof *report;
  skf_status status = skf_image(context, &kspace, &options, &result, report);
  if (image) *image = fetched(result);
  return status;
}

/* Against a peak of 1 before scaling. */
static double decibels(scan s, skf_matrix image, double scale) {
  double error = relative_error(image, s.truth) * frobenius_norm(s.truth) / scale;
  return -20 * log10(error / sqrt((double)(image.rows * image.cols)));
}

TEST(multilevel_sampling_recovers_a_phantom_and_uniform_sampling_does_not) {
  if (backend == TEST_EMULATED) return skip_test("too large to emulate");
  scan s = new_scan(128, 128, 1, 1e-9, (skf_mask_options){.decay = 2});
  skf_matrix image;
  skf_image_report report;
  CHECK_OK(reconstruct(s, SKF_COMPLEX64, (skf_image_options){0}, &image, &report));
  CHECK(decibels(s, image, 1e-9) >= 40 && report.taps == 2);
  CHECK_OK(reconstruct(s, SKF_COMPLEX128, (skf_image_options){.penalty = 1e-6}, &image, NULL));
  CHECK(decibels(s, image, 1e-9) >= 80);
  CHECK_OK(reconstruct(s, SKF_COMPLEX64, (skf_image_options){.penalty = 1e-9}, &image, &report));
  CHECK(decibels(s, image, 1e-9) >= 80 && fabs(report.penalty - 1e-6) < 1e-12);
  s = new_scan(128, 128, 1, 1e-9, (skf_mask_options){.fraction = 0.3, .lines = 1});
  CHECK_OK(reconstruct(s, SKF_COMPLEX64, (skf_image_options){0}, &image, &report));
  CHECK(decibels(s, image, 1e-9) >= 40 && report.taps == 2);
  s = new_scan(128, 128, 1, 1e-9, (skf_mask_options){.scheme = SKF_MASK_UNIFORM});
  CHECK_STATUS(
      reconstruct(s, SKF_COMPLEX64, (skf_image_options){.max_iterations = 60}, &image, &report),
      SKF_NOT_CONVERGED);
  CHECK_MESSAGE("not settled after 60 iterations");
  CHECK(decibels(s, image, 1e-9) < 25 && report.iterations == 60);
  CHECK_STATUS(reconstruct(s, SKF_COMPLEX64, (skf_image_options){.tolerance = 1e-2}, &image, NULL),
               SKF_NOT_CONVERGED);
  CHECK_MESSAGE("misses many of the lowest frequencies");
}

TEST(odd_sizes_and_uneven_coils_at_any_scale) {
  const int64_t rows = backend == TEST_EMULATED ? 15 : 45, cols = rows + 3;
  for (int coils = 1; coils <= 3; coils += 2)
    for (skf_dtype dtype = SKF_COMPLEX128; dtype <= SKF_COMPLEX64; dtype++) {
      describe_case("%d coils, %s", coils, skf_dtype_name(dtype));
      double scale = coils == 1 ? 1e-30 : 1e30;
      scan s = new_scan(rows, cols, coils, scale, (skf_mask_options){.fraction = 0.7, .decay = 2});
      skf_matrix image, start = picture(rows, cols, dtype);
      skf_image_report report;
      if (coils == 1) s.mask.data = NULL;
      skf_image_options options = {.zero_filled = &start, .penalty = 1e-3, .taps = 2};
      CHECK_OK(reconstruct(s, dtype, options, &image, &report));
      CHECK(decibels(s, image, scale) > 45 && decibels(s, start, scale) < 28);
      CHECK(report.residual_norm > 0 && report.residual_norm < 0.01 * frobenius_norm(s.kspace));
    }
}

TEST(full_sampling_inverts_the_smallest_images) {
  for (int64_t rows = 1; rows <= 3; rows++) {
    scan s = new_scan(rows, 7 / rows / rows + 1, 1, 1, (skf_mask_options){.fraction = 1});
    s.kspace = random_matrix(rows, s.truth.cols, SKF_COMPLEX128);
    skf_matrix image, start = picture(rows, s.truth.cols, SKF_COMPLEX128);
    CHECK_OK(reconstruct(s, SKF_COMPLEX128,
                         (skf_image_options){.zero_filled = &start, .penalty = 1e-9}, &image,
                         NULL));
    CHECK_AT_MOST(relative_error(image, start), 1e-7);
    CHECK_AT_MOST(fabs(frobenius_norm(start) / frobenius_norm(s.kspace) - 1), 1e-14);
  }
}

TEST(iterations_wait_only_for_the_stopping_test) {
  const emulator_hooks *emulator = emulator_or_skip();
  if (!emulator) return;
  scan s = new_scan(8, 8, 2, 1, (skf_mask_options){.fraction = 0.5});
  emulator_counters counts[4];
  for (int i = 0; i < 4; i++) {
    skf_image_options options = {
        .penalty = 0.1, .tolerance = 1e-30, .max_iterations = i < 3 ? 25 : 45};
    seed_random(1);
    CHECK_STATUS(reconstruct(s, SKF_COMPLEX64, options, NULL, NULL), SKF_NOT_CONVERGED);
    counts[i] = emulator->counters();
  }
  int64_t usual = counts[2].synchronizations - counts[1].synchronizations;
  CHECK(counts[3].synchronizations - counts[2].synchronizations == usual + 20 / 5);
}

static void check_refused(scan s, skf_image_options options, skf_status status, const char *words) {
  CHECK_STATUS(reconstruct(s, SKF_COMPLEX64, options, NULL, NULL), status);
  CHECK_MESSAGE(words);
}

TEST(bad_scans_are_refused) {
  const skf_image_options usual = {0};
  const scan sound = new_scan(10, 12, 2, 1, (skf_mask_options){0});
  scan s = sound;
  s.mask = skf_transposed(sound.mask);
  check_refused(s, usual, SKF_INVALID_ARGUMENT, "the mask is 12 x 10, but must be 10 x 12");
  s.mask = new_mask(10, 12, (skf_mask_options){.scheme = SKF_MASK_UNIFORM}, NULL);
  check_refused(s, usual, SKF_INVALID_ARGUMENT, "the mask does not match");
  check_refused(s, (skf_image_options){.allow_zeros = 1, .max_iterations = 1}, SKF_NOT_CONVERGED,
                "settled");
  s.mask = zero_matrix(10, 12, SKF_FLOAT64);
  check_refused(s, usual, SKF_INVALID_ARGUMENT, "nothing is sampled");
  skf_set(s.mask, 2, 3, NAN);
  check_refused(s, usual, SKF_NON_FINITE, "the mask has NaN or infinity at row 2, column 3");
  s = sound;
  check_refused(s, (skf_image_options){.taps = 6}, SKF_INVALID_ARGUMENT, "2 or 4 taps");
  check_refused(s, (skf_image_options){.penalty = NAN}, SKF_INVALID_ARGUMENT, "the penalty");
  s.maps.data = NULL;
  check_refused(s, usual, SKF_INVALID_ARGUMENT, "2 coils, so their sensitivity maps are needed");
  s.maps = zero_matrix(20, 12, SKF_FLOAT32);
  check_refused(s, usual, SKF_INVALID_ARGUMENT, "the maps are all zero");
  skf_set(s.kspace, 15, 6, INFINITY);
  check_refused(s, usual, SKF_NON_FINITE, "k-space has NaN or infinity at coil 1, row 5, column 6");
}

static skf_status mask_and_reconstruct(skf_context *ctx, void *user) {
  scan *s = user;
  SKF_TRY(skf_mask(ctx, NULL, &s->mask, NULL));
  skf_image_options options = {sizeof options, &s->mask, &s->maps, .penalty = 0.1, .tolerance = 1};
  return skf_image(ctx, &s->kspace, &options, &s->truth, NULL);
}

TEST(every_allocation_may_fail) {
  scan s = new_scan(4, 5, 2, 1, (skf_mask_options){0});
  check_allocation_failures(mask_and_reconstruct, &s);
}

/* The share of ones among frequencies whose larger coordinate is from `low` to below `high`. */
static double share_of_ring(skf_matrix mask, int64_t low, int64_t high) {
  double ones = 0, all = 0;
  for (int64_t row = 0; row < mask.rows; row++)
    for (int64_t col = 0; col < mask.cols; col++) {
      int64_t size = skf_max(llabs(row - mask.rows / 2), llabs(col - mask.cols / 2));
      if (size < low || size >= high) continue;
      ones += creal(skf_get(mask, row, col));
      all++;
    }
  return ones / all;
}

TEST(masks_follow_their_schemes) {
  for (skf_mask_scheme scheme = 0; scheme <= SKF_MASK_HALF_HALF; scheme++) {
    describe_case("%s", skf_mask_scheme_name(scheme));
    int64_t count;
    skf_matrix mask = new_mask(127, 127, (skf_mask_options){.scheme = scheme}, &count);
    CHECK_AT_MOST(fabs(share_of_ring(mask, 0, 64) * 127 * 127 - (double)count), 1e-6);
    CHECK_AT_MOST(fabs((double)count - 127 * 127 / 4.0), 220);
    CHECK(share_of_ring(mask, 0, 1) == 1);
    double inner = share_of_ring(mask, 16, 32), outer = share_of_ring(mask, 32, 64);
    if (scheme == SKF_MASK_MULTILEVEL) CHECK_AT_MOST(fabs(inner / outer - 4), 0.5);
    if (scheme == SKF_MASK_UNIFORM) CHECK_AT_MOST(fabs(inner / outer - 1), 0.15);
    if (scheme == SKF_MASK_HALF_HALF)
      CHECK(share_of_ring(mask, 0, 18) == 1 && fabs(outer - 1.0 / 7) < 0.015);
  }
  skf_matrix lines = new_mask(40, 6, (skf_mask_options){.lines = 1}, NULL);
  CHECK(relative_error(skf_col_range(lines, 0, 1), skf_col_range(lines, 5, 1)) == 0);
  CHECK(relative_error(lines, new_mask(40, 6, (skf_mask_options){.lines = 1, .seed = 1}, NULL)) >
        0);
  skf_mask_options bad = {.size = sizeof bad, .fraction = 1.5};
  CHECK_STATUS(skf_mask(context, &bad, &lines, NULL), SKF_INVALID_ARGUMENT);
}
