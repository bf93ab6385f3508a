/* A fit that chooses its own terms is of full rank however poor the samples are, and the statistics
 * of any fit take the laws on trust. So the points are examined by themselves. */
#include "model/surrogate/coverage.h"

#include <cblas.h>

#include "lstsq/algebra.h"

enum { MOST_LEVELS = 32, MOST_SURVEYED = 2048 };

/* The distinct values in a column, up to `most` + 1. With weights, rows that have none are out. */
static int count_levels(skf_matrix points, const double *weights, int input, int most) {
  double levels[MOST_LEVELS + 1];
  int count = 0;
  for (int64_t row = 0; row < points.rows && count <= most; row++) {
    if (weights && weights[row] == 0) continue;
    double x = skf_real_entry(points, row, input);
    int at = 0;
    while (at < count && levels[at] != x) at++;
    if (at == count) levels[count++] = x;
  }
  return count;
}

/* On k values, a polynomial of degree k equals one of lower degree. Values that seldom repeat are
 * no grid, and a sparse fit may well find a degree above their number. */
static skf_status find_levels(skf_context *ctx, const skf_terms *terms, const skf_runs *runs,
                              const bool *derived, skf_matrix pool, skf_coverage *self) {
  int32_t *most_factors;
  SKF_TRY(SKF_TAKE(ctx, terms->inputs, &most_factors));
  for (int j = 0; j < terms->inputs; j++) {
    int most = (int)skf_max(skf_min(runs->points / 2, MOST_LEVELS), 1);
    if (terms->axes[j].periodic) most = 1;
    most_factors[j] = INT32_MAX;
    int levels = count_levels(runs->given.points, runs->weights, j, most);
    if (derived[j] || levels > most) continue;
    most_factors[j] = levels - 1;
    self->most_factors = most_factors;
    if (levels == 1 && (!pool.data || count_levels(pool, NULL, j, 1) > 1)) self->unvaried = j;
  }
  return SKF_OK;
}

/* Some of the runs, with each input scaled so that its law has mean 0 and variance 1. */
typedef struct {
  skf_matrix scores;
  double *weights; /* they add up to 1 */
  double noise;    /* the standard error of a mean of variance 1 */
  double margin;   /* how many standard errors are beyond chance, given all that is tested */
} survey;

static skf_status open_survey(skf_context *ctx, const skf_terms *terms, const skf_runs *runs,
                              survey *self) {
  const double false_alarms = 1e-3, golden = 0.6180339887498949;
  int64_t count = skf_min(runs->points, MOST_SURVEYED), *chosen;
  *self = (survey){.margin = sqrt(2 * log(terms->inputs * (terms->inputs + 3.0) / false_alarms))};
  SKF_TRY(SKF_TAKE(ctx, count, &chosen));
  SKF_TRY(SKF_TAKE(ctx, count, &self->weights));
  SKF_TRY(skf_work_matrix(&ctx->cpu, count, terms->inputs, SKF_FLOAT64, &self->scores));
  double total = 0, *merged = runs->weights;
  if (runs->points < runs->used) {
    SKF_TRY(skf_scratch_doubles(ctx, runs->given.points.rows, &merged));
    for (int64_t run = 0; run < runs->given.points.rows; run++)
      if (runs->point_of[run] >= 0) merged[runs->run_of[runs->point_of[run]]] += runs->weights[run];
  }
  /* One point from each stretch, at a place that is out of step with any grid. */
  for (int64_t i = 0; i < count; i++) {
    int64_t first = i * runs->points / count, length = (i + 1) * runs->points / count - first;
    double turns = (double)i * golden;
    chosen[i] = runs->run_of[first + (int64_t)((turns - floor(turns)) * (double)length)];
    total += self->weights[i] = merged[chosen[i]] * (double)length;
  }
  for (int64_t i = 0; i < count; i++) self->weights[i] /= total;
  self->noise = cblas_dnrm2((int)count, self->weights, 1);
  for (int j = 0; j < terms->inputs; j++) {
    skf_recurrence step = skf_recurrence_of(&terms->space.inputs[j], 0);
    double *scores = skf_address(self->scores, 0, j);
    for (int64_t i = 0; i < count; i++) {
      double x = skf_real_entry(runs->given.points, chosen[i], j);
      double t = skf_standard_form(&terms->axes[j], x);
      scores[i] = skf_next_polynomial(step, terms->axes[j].periodic ? t - floor(t) : t, 1, 0);
    }
  }
  return SKF_OK;
}

/* The weighted mean of a b, where NULL b is ones, and its standard error. Small samples often miss
 * a law's tails, so that is at least the error for a product of this deviation. */
typedef struct {
  double value, error;
} estimate;

static estimate mean_product(const survey *self, const double *a, const double *b,
                             double deviation) {
  double mean = 0, square = 0;
  for (int64_t i = 0; i < self->scores.rows; i++) mean += self->weights[i] * a[i] * (b ? b[i] : 1);
  for (int64_t i = 0; i < self->scores.rows; i++) {
    double step = self->weights[i] * (a[i] * (b ? b[i] : 1) - mean);
    square += step * step;
  }
  return (estimate){mean, fmax(sqrt(square), deviation * self->noise)};
}

/* Under the law, of the squared score, which is a sum of the first three factors. */
static double deviation_of_square(const skf_input *input) {
  skf_recurrence first = skf_recurrence_of(input, 0), second = skf_recurrence_of(input, 1);
  double ratio = first.slope / second.slope;
  return hypot(ratio, first.offset - ratio * second.offset);
}

/* Notes an input whose samples differ from its law both plainly and beyond chance. Crowding at the
 * ends of a bounded input, as grids do, is harmless. Leaves the scores centred, of variance 1 or 0.
 */
static void compare_with_law(const survey *self, const skf_terms *terms, int input,
                             skf_coverage *coverage) {
  const double far_mean = 0.5, narrow_variance = 0.4, wide_variance = 2;
  const int64_t fewest_points = 16;
  const skf_input *law = &terms->space.inputs[input];
  const skf_axis *axis = &terms->axes[input];
  double *scores = skf_address(self->scores, 0, input);
  estimate mean = mean_product(self, scores, NULL, 1);
  for (int64_t i = 0; i < self->scores.rows; i++) scores[i] -= mean.value;
  estimate variance = mean_product(self, scores, scores, deviation_of_square(law));
  double deviation = sqrt(variance.value);
  cblas_dscal((int)self->scores.rows, deviation > 1e-10 ? 1 / deviation : 0, scores, 1);

  bool bounded = skf_standard_law_of(law).high == 1;
  bool shifted = fabs(mean.value) > fmax(far_mean, self->margin * mean.error);
  bool reshaped =
      fabs(variance.value - 1) > self->margin * variance.error &&
      (variance.value < narrow_variance || (variance.value > wide_variance && !bounded));
  bool testable = self->scores.rows >= fewest_points && !axis->periodic;
  if (coverage->stray >= 0 || !testable || !(shifted || reshaped)) return;
  skf_recurrence step = skf_recurrence_of(law, 0);
  coverage->stray = input;
  coverage->law_deviation = 1 / (step.slope * axis->gain);
  coverage->law_mean = axis->centre - step.offset * coverage->law_deviation;
  coverage->mean = coverage->law_mean + mean.value * coverage->law_deviation;
  coverage->deviation = deviation * coverage->law_deviation;
}

/* Judges the pair that is most strongly correlated. */
static skf_status find_dependence(skf_context *ctx, const survey *self, const bool *derived,
                                  skf_coverage *coverage) {
  const double strong = 0.3, perfect = 1 - 1e-10;
  const int64_t fewest_for_certainty = 5;
  int inputs = (int)self->scores.cols;
  skf_matrix weighted, products;
  SKF_TRY(skf_scratch_like(ctx, SKF_HOST, self->scores, &weighted));
  SKF_TRY(skf_work_matrix(&ctx->cpu, inputs, inputs, SKF_FLOAT64, &products));
  SKF_TRY(SKF_RUN(&ctx->cpu, rescale, self->weights, self->scores, NULL, NULL, weighted));
  SKF_TRY(SKF_RUN(&ctx->cpu, multiply, 1, weighted, true, self->scores, 0, products));
  int first = 0, second = 1;
  for (int j = 1; j < inputs; j++)
    for (int i = 0; i < j; i++)
      if (fabs(skf_real_entry(products, i, j)) > fabs(skf_real_entry(products, first, second))) {
        first = i;
        second = j;
      }
  estimate found = mean_product(self, skf_address(self->scores, 0, first),
                                skf_address(self->scores, 0, second), 1);
  bool tied = fabs(found.value) > perfect && self->scores.rows >= fewest_for_certainty;
  if (!tied && fabs(found.value) < fmax(strong, self->margin * found.error)) return SKF_OK;
  coverage->dependent[0] = first;
  coverage->dependent[1] = second;
  coverage->correlation = found.value;
  coverage->confounded |= tied && !derived[first] && !derived[second];
  return SKF_OK;
}

skf_status skf_examine_coverage(skf_context *ctx, const skf_terms *terms, const skf_runs *runs,
                                const skf_system *systems, int64_t system_count, skf_matrix pool,
                                skf_coverage *coverage) {
  *coverage = (skf_coverage){.unvaried = -1, .stray = -1, .dependent = {-1, -1}};
  if (terms->space.kind != SKF_BASIS_PRODUCT || runs->given.equation_count) return SKF_OK;
  bool *derived; /* by input: whether every output has derivatives by it */
  SKF_TRY(SKF_TAKE(ctx, terms->inputs, &derived));
  for (int j = 0; j < terms->inputs; j++) {
    derived[j] = true;
    for (int64_t index = 0; index < system_count; index++)
      derived[j] &= systems[index].has_gradient[j];
  }
  SKF_TRY(find_levels(ctx, terms, runs, derived, pool, coverage));
  coverage->confounded = coverage->unvaried >= 0;
  if (pool.data) return SKF_OK;
  skf_mark mark = skf_scratch_mark(ctx);
  survey some;
  SKF_TRY(open_survey(ctx, terms, runs, &some));
  for (int j = 0; j < terms->inputs; j++) compare_with_law(&some, terms, j, coverage);
  if (terms->inputs > 1) SKF_TRY(find_dependence(ctx, &some, derived, coverage));
  skf_scratch_rewind(ctx, mark);
  return SKF_OK;
}
