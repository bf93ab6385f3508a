/* Images from undersampled k-space, with one coil or several, and masks to sample it with.
 *
 * k-space is centred and unitary: fftshift(fft2(ifftshift(map * image))) / sqrt(rows * cols) for
 * each coil. On the CPU, skf_image needs the FFTW module. */
#ifndef SKETCHFIT_IMAGE_H
#define SKETCHFIT_IMAGE_H

#include <sketchfit/context.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct {
  uint64_t size; /* sizeof(skf_image_options) */
  /* rows x cols, of any dtype, and nonzero where k-space was sampled; the rest of k-space is then
   * ignored, and may be NaN. NULL: wherever some coil's k-space is not zero. */
  const skf_matrix *mask;
  /* The coils' sensitivities, in the form of k-space, at any scale. They are needed with more than
   * one coil. The image is 0 where all of them are. */
  const skf_matrix *maps;
  skf_matrix *zero_filled; /* receives the starting image, in the form of the result; may be NULL */
  /* The threshold on wavelet details, as a fraction of the starting image's largest part. By
   * default it follows the noise, as the outermost samples and the coils' misfit show it. */
  double penalty;
  /* On the image's relative change in one iteration: 2e-4, or a smaller penalty down to 1e-6. */
  double tolerance;
  int64_t max_iterations; /* default 2,000 */
  int32_t taps;           /* 4 (Daubechies) or 2 (Haar); by default, whichever suits the image */
  int32_t levels;         /* of the wavelets: 1 to 6, default 3 */
  /* k-space that is exactly zero at over a tenth of the mask was almost surely taken with another
   * mask. That is an error unless this is set. */
  int32_t allow_zeros;
  /* Unless this is set, an image that is strongest at the lowest frequencies is SKF_NOT_CONVERGED
   * if the coils together have fewer samples there than three quarters of 5 x 5. */
  int32_t allow_missing_centre;
} skf_image_options;

typedef struct {
  uint64_t size; /* sizeof(skf_image_report) */
  int64_t iterations;
  int64_t samples;      /* of each coil */
  double penalty;       /* as used */
  double change;        /* in the last iteration, as `tolerance` measures it */
  double residual_norm; /* of the image's k-space from the samples */
  double seconds;
  skf_device device; /* SKF_DEVICE_CPU or SKF_DEVICE_CUDA */
  int32_t device_index;
  int32_t taps;     /* as used */
  int32_t reserved; /* 0 */
} skf_image_report;

/* Finds an image that fits the samples and has few wavelet details, by accelerated proximal
 * gradient steps with a falling threshold. `image` is rows x cols and complex, and its precision is
 * that of the work. `kspace` stacks the coils, (coils * rows) x cols, and has any dtype. All views
 * have any layouts and memories. The result does not depend on the scale of the data.
 *
 * SKF_OK means that the iteration settled, not that the samples determine the image. With
 * SKF_NOT_CONVERGED, it met max_iterations first, or the mask misses the centre, or with the
 * default penalty no image fits the maps. k-space with its energy in the corners is refused as not
 * centred. options and report may be NULL. */
SKF_API skf_status skf_image(skf_context *ctx, const skf_matrix *kspace,
                             const skf_image_options *options, skf_matrix *image,
                             skf_image_report *report);

typedef enum {
  /* Chances fall by `decay` from each level to the next. A frequency's level is the floor of log2
   * of its larger coordinate, in magnitude, with the shorter side stretched to the longer. */
  SKF_MASK_MULTILEVEL = 0,
  SKF_MASK_UNIFORM = 1,
  SKF_MASK_HALF_HALF = 2 /* half the samples are the lowest frequencies, and half are uniform */
} skf_mask_scheme;

typedef struct {
  uint64_t size; /* sizeof(skf_mask_options) */
  uint64_t seed;
  double fraction; /* of k-space to sample, on average; default 0.25 */
  double decay;    /* at least 1; default 4, or 3 with `lines` */
  skf_mask_scheme scheme;
  int32_t lines; /* samples whole rows, as a Cartesian scanner does */
} skf_mask_options;

/* Fills a view of any dtype, layout and memory with ones where sampled, and otherwise zeros. The
 * centre is always sampled; the other places toss coins, as SKF_RULE_BERNOULLI does, so the number
 * of ones varies a little with the seed. It goes to *count. options and count may be NULL. */
SKF_API skf_status skf_mask(skf_context *ctx, const skf_mask_options *options, skf_matrix *mask,
                            int64_t *count);

/* "multilevel", "uniform" or "half-half". */
SKF_API const char *skf_mask_scheme_name(skf_mask_scheme scheme);

#ifdef __cplusplus
}
#endif
#endif
