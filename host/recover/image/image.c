/* The public call that reconstructs an image. */
#include <inttypes.h>

#include "core/arguments.h"
#include "recover/image/solve.h"

enum { USUAL_STEPS = 50 };

/* Turns an unknown into the caller's image, in place, and delivers it. */
static skf_status write_image(const skf_image_problem *p, skf_matrix x, skf_matrix view) {
  skf_sum image = {{{.x = x, .factor = p->sample_scale / p->map_scale, .diagonal = p->to_image}}};
  SKF_TRY(SKF_VECTORS(p->engine, combine, &image, x, NULL));
  skf_status status = skf_check_finite(p->engine, "the image", x, NULL);
  if (status == SKF_NON_FINITE)
    return skf_fail(p->engine->ctx, SKF_INVALID_ARGUMENT,
                    "the image is too large for %s: scale k-space down", skf_dtype_name(x.dtype));
  SKF_TRY(status);
  return skf_transfer(p->engine, skf_reshaped(x, p->cols), skf_transposed(view));
}

static skf_status read_options(skf_context *ctx, const skf_image_options *given,
                               skf_image_options *options) {
  SKF_TRY(skf_read_options(ctx, "skf_image_options", given, options, sizeof *options));
  /* An iteration moves the image by about the penalty, however far it has yet to go. */
  if (!options->tolerance)
    options->tolerance = options->penalty > 0 ? fmin(fmax(options->penalty, 1e-6), 2e-4) : 2e-4;
  if (!options->max_iterations) options->max_iterations = 2000;
  if (!options->levels) options->levels = 3;
  if (!(options->penalty >= 0 && options->penalty <= 1))
    return skf_fail(ctx, SKF_INVALID_ARGUMENT,
                    "the penalty is %g, but it is a fraction of the image's peak, from 0 to 1",
                    options->penalty);
  if (!(options->tolerance > 0) || options->max_iterations < 0)
    return skf_fail(ctx, SKF_INVALID_ARGUMENT, "tolerance and max_iterations must be positive");
  if ((options->taps && options->taps != 2 && options->taps != SKF_SHRINK_TAPS) ||
      options->levels < 0 || options->levels > SKF_MOST_SHRINK_LEVELS)
    return skf_fail(ctx, SKF_INVALID_ARGUMENT,
                    "an image's wavelets have 2 or 4 taps and 1 to %d levels, not %d and %d",
                    SKF_MOST_SHRINK_LEVELS, options->taps, options->levels);
  return SKF_OK;
}

static const char *const view_names[] = {"k-space", "the mask", "maps", "the image",
                                         "the zero-filled image"};

static skf_status read_views(skf_context *ctx, const skf_matrix *const given[SKF_IMAGE_VIEWS],
                             skf_matrix views[SKF_IMAGE_VIEWS]) {
  for (int i = 0; i < SKF_IMAGE_VIEWS; i++) {
    views[i] = (skf_matrix){0};
    if (given[i] || i == SKF_KSPACE || i == SKF_IMAGE)
      SKF_TRY(skf_read_view(ctx, view_names[i], given[i], &views[i]));
  }
  const skf_matrix image = views[SKF_IMAGE], kspace = views[SKF_KSPACE];
  if (!image.rows || !image.cols || skf_max(image.rows, image.cols) > INT32_MAX / 2 ||
      !skf_is_complex(image.dtype))
    return skf_fail(ctx, SKF_INVALID_ARGUMENT,
                    "the image must be complex, with sides of 1 to 2^30");
  int64_t coils = skf_max(kspace.rows / image.rows, 1);
  for (int i = 0; i < SKF_IMAGE_VIEWS; i++)
    if (given[i])
      SKF_TRY(skf_check_shape(ctx, view_names[i], views[i],
                              (i == SKF_KSPACE || i == SKF_MAPS ? coils : 1) * image.rows,
                              image.cols, i < SKF_IMAGE ? views[i].dtype : image.dtype));
  if (coils == 1 || given[SKF_MAPS]) return SKF_OK;
  return skf_fail(ctx, SKF_INVALID_ARGUMENT,
                  "k-space has %" PRId64 " coils, so their sensitivity maps are needed", coils);
}

/* The caller destroys *fourier. */
static skf_status reconstruct(skf_context *ctx, const skf_matrix *kspace,
                              const skf_image_options *given, const skf_matrix *image,
                              skf_image_report *given_report, skf_operator **fourier) {
  double started = skf_now();
  skf_image_options options;
  skf_matrix views[SKF_IMAGE_VIEWS], x, start;
  SKF_TRY(read_options(ctx, given, &options));
  SKF_TRY(skf_check_size(ctx, "skf_image_report", given_report));
  const skf_matrix *all[] = {kspace, options.mask, options.maps, image, options.zero_filled};
  SKF_TRY(read_views(ctx, all, views));

  skf_image_problem p = {.rows = image->rows, .cols = image->cols};
  double coils = (double)kspace->rows / (double)image->rows;
  SKF_TRY(skf_make_fourier(ctx, (skf_grid){{1, image->rows, image->cols}}, true, fourier));
  SKF_TRY(skf_engine_for_operator(ctx, *fourier, 2 * USUAL_STEPS * (coils + 1), view_names, views,
                                  SKF_IMAGE, SKF_IMAGE_VIEWS, &p.engine));
  SKF_TRY(skf_map_open(p.engine, *fourier, image->dtype, &p.fourier));
  SKF_TRY(skf_load_image_problem(views, options.allow_zeros, &p));
  bool on_gpu = p.engine == &ctx->cuda;
  skf_image_report report = {.samples = p.count,
                             .device = on_gpu ? SKF_DEVICE_CUDA : SKF_DEVICE_CPU,
                             .device_index = on_gpu ? ctx->options.device_index : 0};
  skf_status status = skf_solve_image(&p, &options, &x, &start, &report);
  if (status != SKF_NOT_CONVERGED) SKF_TRY(status);
  SKF_TRY(write_image(&p, x, views[SKF_IMAGE]));
  if (options.zero_filled) SKF_TRY(write_image(&p, start, views[SKF_ZERO_FILLED]));
  report.residual_norm *= p.sample_scale;
  report.seconds = skf_now() - started;
  skf_write_report(&report, sizeof report, given_report);
  return status;
}

skf_status skf_image(skf_context *ctx, const skf_matrix *kspace, const skf_image_options *options,
                     skf_matrix *image, skf_image_report *report) {
  SKF_TRY(skf_call_begin(ctx));
  skf_operator *fourier = NULL;
  skf_status status;
  do {
    skf_operator_destroy(fourier);
    fourier = NULL;
    status = reconstruct(ctx, kspace, options, image, report, &fourier);
  } while (skf_should_retry(ctx, status));
  status = skf_call_end(ctx, status, true);
  skf_operator_destroy(fourier);
  return status;
}
