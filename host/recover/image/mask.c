/* Sampling masks: some fixed places, and a Bernoulli draw from the others. */
#include <inttypes.h>
#include <sketchfit/design.h>
#include <sketchfit/image.h>
#include <stdlib.h>

#include "core/arguments.h"
#include "core/peers.h"
#include "operator/operator.h"

/* A place is a frequency, or a whole row of them. The arrays come from malloc, because skf_draw is
 * a call of its own, and releases all scratch. */
typedef struct {
  skf_mask_options options;
  int64_t rows, cols;
  double *scores; /* 0 for a place that is taken */
  int64_t *drawn;
} places;

const char *skf_mask_scheme_name(skf_mask_scheme scheme) {
  static const char *const names[] = {"multilevel", "uniform", "half-half"};
  return (unsigned)scheme <= SKF_MASK_HALF_HALF ? names[scheme] : "unknown";
}

/* A frequency's coordinates, with the shorter side stretched to the longer. */
static double complex frequency_at(const places *p, int64_t place) {
  int64_t down = place / p->cols - p->rows / 2, across = place % p->cols - p->cols / 2;
  double longer = (double)skf_max(p->rows, p->cols);
  return (double)down * longer / (double)p->rows + I * ((double)across * longer / (double)p->cols);
}

static int compare_distances(const void *first, const void *second, void *distances) {
  int64_t a = *(const int64_t *)first, b = *(const int64_t *)second;
  double gap = ((const double *)distances)[a] - ((const double *)distances)[b];
  return gap != 0 ? (gap > 0) - (gap < 0) : (a > b) - (a < b);
}

/* Scores every place, and takes the `fixed` lowest frequencies. */
static void score_places(places *p, int64_t fixed) {
  const int64_t count = p->rows * p->cols;
  p->drawn[0] = p->rows / 2 * p->cols + p->cols / 2;
  if (fixed > 1) {
    for (int64_t i = 0; i < count; i++) {
      p->drawn[i] = i;
      p->scores[i] = cabs(frequency_at(p, i));
    }
    qsort_r(p->drawn, count, sizeof *p->drawn, compare_distances, p->scores);
  }
  double decay = p->options.scheme == SKF_MASK_MULTILEVEL ? p->options.decay : 1;
  for (int64_t i = 0; i < count; i++) {
    double complex frequency = frequency_at(p, i);
    p->scores[i] = pow(decay, -logb(fmax(fmax(fabs(creal(frequency)), fabs(cimag(frequency))), 1)));
  }
  for (int64_t i = 0; i < fixed; i++) p->scores[p->drawn[i]] = 0;
}

static skf_status choose_places(skf_context *ctx, places *p) {
  const int64_t count = p->rows * p->cols;
  int64_t wanted = skf_max(llround(p->options.fraction * (double)count), 1), starts[2];
  int64_t fixed = p->options.scheme == SKF_MASK_HALF_HALF ? (wanted + 1) / 2 : 1;
  score_places(p, fixed);
  if (wanted == fixed) return SKF_OK;
  skf_group group = {.outcomes = count,
                     .count = wanted - fixed,
                     .rule = SKF_RULE_BERNOULLI,
                     .allow_zeros = 1,
                     .scores = skf_view(p->scores, count, 1, SKF_COLUMN_MAJOR, SKF_FLOAT64)};
  skf_sample sample = {
      .size = sizeof sample, .capacity = count, .rows = p->drawn, .starts = starts};
  skf_draw_options options = {.size = sizeof options, .seed = p->options.seed};
  SKF_TRY(skf_draw(ctx, &(skf_design){&group, 1}, &options, &sample, NULL));
  for (int64_t i = 0; i < starts[1]; i++) p->scores[p->drawn[i]] = 0;
  return SKF_OK;
}

static skf_status write_mask(skf_context *ctx, const places *p, skf_matrix view, int64_t *count) {
  skf_matrix host = view;
  SKF_TRY(skf_reach_view(ctx, "the mask", view));
  if (view.memory != SKF_HOST) SKF_TRY(skf_scratch_like(ctx, SKF_HOST, view, &host));
  int64_t ones = 0;
  for (int64_t row = 0; row < view.rows; row++)
    for (int64_t col = 0; col < view.cols; col++) {
      bool taken = p->scores[p->options.lines ? row : row * p->cols + col] == 0;
      skf_set(host, row, col, taken);
      ones += taken;
    }
  if (count) *count = ones;
  return view.memory == SKF_HOST ? SKF_OK : skf_copy(ctx, host, view);
}

static skf_status read_options(skf_context *ctx, const skf_mask_options *given,
                               skf_mask_options *options) {
  const double steepest = 1024;
  SKF_TRY(skf_read_options(ctx, "skf_mask_options", given, options, sizeof *options));
  if ((unsigned)options->scheme > SKF_MASK_HALF_HALF)
    return skf_fail(ctx, SKF_INVALID_ARGUMENT, "%d is not an skf_mask_scheme",
                    (int)options->scheme);
  if (options->decay && options->scheme != SKF_MASK_MULTILEVEL)
    return skf_fail(ctx, SKF_INVALID_ARGUMENT, "only the multilevel scheme has a decay");
  if (!options->fraction) options->fraction = 0.25;
  if (!options->decay) options->decay = options->lines ? 3 : 4;
  if (!(options->fraction > 0 && options->fraction <= 1))
    return skf_fail(ctx, SKF_INVALID_ARGUMENT,
                    "the fraction is %g, but must be above 0 and at most 1", options->fraction);
  if (options->decay >= 1 && options->decay <= steepest) return SKF_OK;
  return skf_fail(ctx, SKF_INVALID_ARGUMENT, "the decay is %g, but must be from 1 to %g",
                  options->decay, steepest);
}

skf_status skf_mask(skf_context *ctx, const skf_mask_options *options, skf_matrix *mask,
                    int64_t *count) {
  SKF_TRY(skf_call_begin(ctx));
  SKF_TRY(skf_refuse_if_shared(ctx));
  places p;
  skf_matrix view;
  SKF_TRY(read_options(ctx, options, &p.options));
  SKF_TRY(skf_read_view(ctx, "the mask", mask, &view));
  if (!view.rows || !view.cols) return skf_fail(ctx, SKF_INVALID_ARGUMENT, "the mask is empty");
  p.rows = view.rows;
  p.cols = p.options.lines ? 1 : view.cols;
  p.scores = calloc(p.rows * p.cols, sizeof *p.scores);
  p.drawn = calloc(p.rows * p.cols, sizeof *p.drawn);
  skf_status status = p.scores && p.drawn
                          ? choose_places(ctx, &p)
                          : skf_fail(ctx, SKF_OUT_OF_MEMORY, "out of host memory for the mask");
  if (status == SKF_OK) status = write_mask(ctx, &p, view, count);
  free(p.scores);
  free(p.drawn);
  return skf_call_end(ctx, status, true);
}
