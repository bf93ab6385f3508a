#include "recover/image/problem.h"

#include <float.h>
#include <inttypes.h>

#include "core/numbers.h"

/* Below this fraction of the greatest, sensitivity is not divided out: that would magnify errors.
 */
static const double dimmest = 0.03;

/* The lowest frequencies lie within this reach. In a smaller image they are not set apart. */
enum { CENTRE_REACH = 2, SHORTEST_SIDE = 16 };

static skf_status name_bad_entry(const skf_image_problem *p, const char *name, skf_matrix view) {
  skf_context *ctx = p->engine->ctx;
  SKF_TRY(skf_on_host(ctx, view, &view));
  for (int64_t row = 0; row < view.rows; row++)
    for (int64_t col = 0; col < view.cols; col++) {
      double complex value = skf_get(view, row, col);
      if (skf_is_finite(value)) continue;
      return skf_fail(ctx, SKF_NON_FINITE,
                      "%s has NaN or infinity at coil %" PRId64 ", row %" PRId64
                      ", column %" PRId64,
                      name, row / p->rows, row % p->rows, col);
    }
  return skf_fail(ctx, SKF_INVALID_ARGUMENT, "%s is beyond the range of the image's dtype", name);
}

/* Images stacked in a view, as columns whose largest part is near 1. */
static skf_status load_scaled(const skf_image_problem *p, const char *name, skf_matrix view,
                              skf_matrix *block, double *scale) {
  skf_engine *engine = p->engine;
  skf_dtype dtype = p->fourier.dtype;
  skf_matrix given;
  double largest;
  SKF_TRY(skf_as_block(engine, skf_transposed(view), dtype, &given));
  given = skf_reshaped(given, view.rows * view.cols);
  skf_status status = skf_check_finite(engine, name, given, &largest);
  SKF_TRY(status == SKF_NON_FINITE ? name_bad_entry(p, name, view) : status);
  *scale = largest ? ldexp(1, ilogb(fmax(largest, skf_is_single(dtype) ? FLT_MIN : DBL_MIN))) : 1;
  SKF_TRY(skf_new_block(engine, given.rows, 1, dtype, block));
  SKF_TRY(skf_add_scaled(engine, 1 / *scale, given, 0, (skf_matrix){0}, *block));
  *block = skf_reshaped(*block, p->rows * p->cols);
  return SKF_OK;
}

/* A copy of k-space in host memory, with zeros outside the mask. */
static skf_status clear_unsampled(const skf_image_problem *p, skf_matrix mask, skf_matrix *kspace) {
  SKF_TRY(skf_on_host(p->engine->ctx, mask, &mask));
  SKF_TRY(skf_clone(p->engine->ctx, SKF_HOST, *kspace, kspace));
  for (int64_t row = 0; row < kspace->rows; row++)
    for (int64_t col = 0; col < p->cols; col++)
      if (skf_get(mask, row % p->rows, col) == 0) skf_set(*kspace, row, col, 0);
  return SKF_OK;
}

/* NaN may mark the places that were not sampled. */
static skf_status load_kspace(skf_matrix kspace, skf_matrix mask, skf_image_problem *p) {
  skf_status status = load_scaled(p, "k-space", kspace, &p->samples, &p->sample_scale);
  if (status != SKF_NON_FINITE || !mask.data) return status;
  p->engine->ctx->message[0] = '\0';
  SKF_TRY(clear_unsampled(p, mask, &kspace));
  return load_scaled(p, "k-space", kspace, &p->samples, &p->sample_scale);
}

/* The sum of squared magnitudes over the coils, in host memory. */
static skf_status fetch_powers(const skf_image_problem *p, skf_matrix coils, double **powers) {
  skf_matrix sums;
  SKF_TRY(skf_scratch_doubles(p->engine->ctx, coils.rows, powers));
  SKF_TRY(skf_new_block(p->engine, coils.rows, 1, coils.dtype, &sums));
  SKF_TRY(SKF_VECTORS(p->engine, merge, coils, skf_reshaped(coils, coils.rows * coils.cols), sums));
  return skf_transfer(p->engine, sums, (skf_matrix){*powers, sums.rows, 1, .ld = sums.rows});
}

/* A copy in the engine's memory and the problem's precision. */
static skf_status place_diagonal(const skf_image_problem *p, const double *values,
                                 const void **diagonal) {
  int64_t pixels = p->rows * p->cols;
  skf_matrix block;
  SKF_TRY(skf_new_block(p->engine, pixels, 1, skf_real_dtype(p->fourier.dtype), &block));
  *diagonal = block.data;
  return skf_transfer(p->engine, (skf_matrix){(void *)values, pixels, 1, .ld = pixels}, block);
}

static skf_status scale_rows(const skf_image_problem *p, const void *diagonal, skf_matrix block) {
  skf_sum scaled = {{{.x = block, .factor = 1, .diagonal = diagonal}}};
  return SKF_VECTORS(p->engine, combine, &scaled, block, NULL);
}

static skf_status load_maps(skf_matrix view, skf_image_problem *p) {
  int64_t pixels = p->rows * p->cols;
  double *powers, most = 0;
  SKF_TRY(load_scaled(p, "maps", view, &p->maps, &p->map_scale));
  SKF_TRY(fetch_powers(p, p->maps, &powers));
  for (int64_t i = 0; i < pixels; i++) most = powers[i] > most ? powers[i] : most;
  if (most == 0) return skf_fail(p->engine->ctx, SKF_INVALID_ARGUMENT, "the maps are all zero");
  double least = dimmest * dimmest * most;
  for (int64_t i = 0; i < pixels; i++)
    powers[i] = powers[i] == 0 ? 0 : 1 / sqrt(powers[i] > least ? powers[i] : least);
  SKF_TRY(place_diagonal(p, powers, &p->to_image));
  return scale_rows(p, p->to_image, p->maps);
}

/* Ones and zeros, in C order. */
static skf_status read_mask(const skf_image_problem *p, skf_matrix view, const double *powers,
                            double *mask) {
  if (view.data) SKF_TRY(skf_on_host(p->engine->ctx, view, &view));
  for (int64_t row = 0, i = 0; row < p->rows; row++)
    for (int64_t col = 0; col < p->cols; col++, i++) {
      double size = view.data ? skf_magnitude(skf_get(view, row, col)) : powers[i];
      if (!isfinite(size))
        return skf_fail(p->engine->ctx, SKF_NON_FINITE,
                        "the mask has NaN or infinity at row %" PRId64 ", column %" PRId64, row,
                        col);
      mask[i] = size != 0;
    }
  return SKF_OK;
}

/* Counts the samples, and measures the outermost twentieth of those that are not zero. */
static skf_status survey_samples(const double *mask, const double *powers, bool allow_zeros,
                                 skf_image_problem *p) {
  enum { RINGS = 256, OUTER_SHARE = 20, MOST_ZEROS_SHARE = 10 };
  double sums[RINGS + 1] = {0}, sum = 0;
  int64_t counts[RINGS + 1] = {0}, zeros = 0, lit = 0, outer = 0;
  const int64_t centre_row = p->rows / 2, centre_col = p->cols / 2;
  for (int64_t row = 0, i = 0; row < p->rows; row++)
    for (int64_t col = 0; col < p->cols; col++, i++) {
      lit += powers[i] != 0;
      if (mask[i] == 0) continue;
      p->count++;
      zeros += powers[i] == 0;
      double down = (double)(row - centre_row) / (double)p->rows;
      double across = (double)(col - centre_col) / (double)p->cols;
      int ring = (int)(2 * RINGS * (down * down + across * across));
      sums[ring] += powers[i];
      counts[ring] += powers[i] != 0;
    }
  if (!p->count)
    return skf_fail(p->engine->ctx, SKF_INVALID_ARGUMENT,
                    "nothing is sampled: the mask, or k-space if there is no mask, is all zero");
  if (lit && zeros * MOST_ZEROS_SHARE > p->count && !allow_zeros)
    return skf_fail(p->engine->ctx, SKF_INVALID_ARGUMENT,
                    "the mask does not match: k-space is exactly zero at %" PRId64
                    " of its %" PRId64
                    " samples. Is it the right mask, and are both centred? If those are true "
                    "zeros, allow zeros",
                    zeros, p->count);
  for (int ring = RINGS; ring >= 0 && outer * OUTER_SHARE < p->count - zeros; ring--) {
    sum += sums[ring];
    outer += counts[ring];
  }
  p->outer_level = outer ? sqrt(sum / (double)(outer * p->samples.cols)) : 0;
  return SKF_OK;
}

/* The sum over the places that lie within `reach` of one, going round the edges. */
static double sum_around(const skf_image_problem *p, const double *values, int64_t row, int64_t col,
                         int64_t reach) {
  double sum = 0;
  for (int64_t down = row - reach; down <= row + reach; down++)
    for (int64_t across = col - reach; across <= col + reach; across++)
      sum += values[(down + p->rows) % p->rows * p->cols + (across + p->cols) % p->cols];
  return sum;
}

/* Along an axis that was not shifted, the lowest frequencies lie at the two ends. */
static skf_status check_centred(const double *powers, const skf_image_problem *p) {
  const double least_share = 0.2, excess = 100;
  const int64_t row = p->rows / 2, col = p->cols / 2;
  const struct {
    int64_t row, col;
    const char *name;
  } places[] = {{0, 0, "in the corners"},
                {0, col, "in the first and last rows"},
                {row, 0, "in the first and last columns"}};
  if (skf_min(p->rows, p->cols) < SHORTEST_SIDE) return SKF_OK;
  double total = 0, centre = sum_around(p, powers, row, col, CENTRE_REACH);
  for (int64_t i = 0; i < p->rows * p->cols; i++) total += powers[i];
  for (size_t at = 0; at < sizeof places / sizeof *places; at++) {
    double there = sum_around(p, powers, places[at].row, places[at].col, CENTRE_REACH);
    if (there > least_share * total && there > excess * centre)
      return skf_fail(p->engine->ctx, SKF_INVALID_ARGUMENT,
                      "k-space is not centred: %.0f%% of its energy is %s. Apply fftshift to it, "
                      "and to a mask that is not centred either",
                      100 * there / total, places[at].name);
  }
  return SKF_OK;
}

/* The wavelets' details say nothing of the lowest frequencies, so the coils must measure most of
 * those. That does not matter if the samples nearest to them are no stronger than the rest, as for
 * isolated points. The centre itself is strong for any positive image. This spoils `powers`. */
static bool misses_centre(const double *mask, double *powers, const skf_image_problem *p) {
  const double least_covered = 0.75, fewest_near = 8, excess = 4, width = 2 * CENTRE_REACH + 1;
  const int64_t row = p->rows / 2, col = p->cols / 2, centre = row * p->cols + col;
  if (skf_min(p->rows, p->cols) < SHORTEST_SIDE) return false;
  const double covered = sum_around(p, mask, row, col, CENTRE_REACH) * (double)p->samples.cols;
  const bool sees_mean = mask[centre] != 0 || p->samples.cols > 1;
  if (sees_mean && covered >= least_covered * width * width) return false;
  double total = 0;
  for (int64_t i = 0; i < p->rows * p->cols; i++) {
    powers[i] *= i == centre ? 0 : mask[i];
    total += powers[i];
  }
  for (int64_t reach = CENTRE_REACH; reach < skf_min(row, col) / 2; reach += reach / 2) {
    double count = sum_around(p, mask, row, col, reach) - mask[centre];
    double near = sum_around(p, powers, row, col, reach);
    if (count >= fewest_near)
      return near / count > excess * (total - near) / ((double)p->count - count);
  }
  return total > 0;
}

/* Filtering commutes with shifts, so it needs no centring but the mask's. */
static skf_status place_filter(const double *mask, double *room, skf_image_problem *p) {
  double scale = 1 / (double)(p->rows * p->cols);
  int64_t centre = p->cols / 2, rest = p->cols - centre;
  for (int64_t row = 0; row < p->rows; row++) {
    const double *from = mask + (row + p->rows / 2) % p->rows * p->cols;
    for (int64_t col = 0; col < p->cols; col++)
      room[row * p->cols + col] = scale * from[col < rest ? col + centre : col - rest];
  }
  return place_diagonal(p, room, &p->filter);
}

skf_status skf_load_image_problem(const skf_matrix views[SKF_IMAGE_VIEWS], bool allow_zeros,
                                  skf_image_problem *p) {
  double *powers, *mask;
  SKF_TRY(load_kspace(views[SKF_KSPACE], views[SKF_MASK], p));
  SKF_TRY(fetch_powers(p, p->samples, &powers));
  SKF_TRY(skf_scratch_doubles(p->engine->ctx, p->samples.rows, &mask));
  SKF_TRY(read_mask(p, views[SKF_MASK], powers, mask));
  SKF_TRY(check_centred(powers, p));
  SKF_TRY(survey_samples(mask, powers, allow_zeros, p));
  p->centre_missed = misses_centre(mask, powers, p);
  SKF_TRY(place_diagonal(p, mask, &p->mask));
  SKF_TRY(place_filter(mask, powers, p));
  SKF_TRY(scale_rows(p, p->mask, p->samples));
  p->map_scale = 1;
  return views[SKF_MAPS].data ? load_maps(views[SKF_MAPS], p) : SKF_OK;
}
