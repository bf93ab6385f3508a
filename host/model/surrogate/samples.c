#include "model/surrogate/samples.h"

#include <inttypes.h>

#include "core/arguments.h"
#include "core/matrix.h"
#include "core/numbers.h"
#include "model/basis/repeats.h"

/* Any precision will do. */
static skf_status read_part(skf_context *ctx, const char *name, int64_t rows, int64_t cols,
                            bool is_complex, skf_matrix *view) {
  skf_matrix given = *view;
  SKF_TRY(skf_read_view(ctx, name, &given, view));
  if (skf_is_complex(view->dtype) != is_complex)
    return skf_fail(ctx, SKF_INVALID_ARGUMENT, "%s must be %s", name,
                    is_complex ? "complex, as the values are" : "real");
  return skf_check_shape(ctx, name, *view, rows, cols, view->dtype);
}

static skf_status read_optional(skf_context *ctx, const char *name, int64_t rows, int64_t cols,
                                bool is_complex, skf_matrix *view) {
  if (view->data) return read_part(ctx, name, rows, cols, is_complex, view);
  *view = (skf_matrix){0};
  return SKF_OK;
}

static skf_status read_equations(skf_context *ctx, const skf_terms *terms, const skf_runs *runs,
                                 skf_equations *set) {
  skf_matrix points = set->points;
  SKF_TRY(skf_read_points(ctx, terms, "the equations' points", &points, &set->points));
  SKF_TRY(read_part(ctx, "the equations' values", points.rows, runs->outputs, runs->parts == 2,
                    &set->values));
  SKF_TRY(read_optional(ctx, "the equations' weights", points.rows, 1, false, &set->weights));
  SKF_TRY(read_part(ctx, "the equations' coefficients", points.rows, set->coefficients.cols, false,
                    &set->coefficients));
  if (set->orders && set->coefficients.cols && points.rows) return SKF_OK;
  return skf_fail(ctx, SKF_INVALID_ARGUMENT, "equations need points, coefficients and orders");
}

skf_status skf_read_samples(skf_context *ctx, const skf_terms *terms, const skf_samples *given,
                            skf_runs *runs) {
  *runs = (skf_runs){0};
  skf_samples *own = &runs->given;
  if (!given) return skf_fail(ctx, SKF_INVALID_ARGUMENT, "the samples are NULL");
  SKF_TRY(skf_read_options(ctx, "skf_samples", given, own, sizeof *own));
  skf_matrix points = own->points;
  SKF_TRY(skf_read_points(ctx, terms, "points", &points, &own->points));
  int64_t rows = own->points.rows;
  bool is_complex = skf_is_complex(own->values.dtype);
  runs->outputs = own->values.cols;
  runs->parts = 1 + is_complex;
  runs->columns = runs->outputs * runs->parts;
  SKF_TRY(read_part(ctx, "values", rows, runs->outputs, is_complex, &own->values));
  if (!rows || !runs->outputs)
    return skf_fail(ctx, SKF_INVALID_ARGUMENT, "there are no %s", rows ? "outputs" : "samples");
  SKF_TRY(read_optional(ctx, "weights", rows, 1, false, &own->weights));
  SKF_TRY(read_optional(ctx, "gradients", rows, runs->outputs * terms->inputs, is_complex,
                        &own->gradients));
  if (own->equation_count < 0 || (own->equation_count && !own->equations))
    return skf_fail(ctx, SKF_INVALID_ARGUMENT, "equation_count does not match the equations");
  skf_equations *sets;
  SKF_TRY(SKF_TAKE(ctx, own->equation_count, &sets));
  for (int64_t i = 0; i < own->equation_count; i++) {
    sets[i] = own->equations[i];
    SKF_TRY(read_equations(ctx, terms, runs, &sets[i]));
  }
  own->equations = sets;
  return SKF_OK;
}

/* Marks the rows that have an entry that is not finite. */
static void find_failures(skf_matrix values, bool *failed) {
  enum { ROWS = 64 };
  skf_real_columns from = skf_real_columns_of(values, 0, 1);
  int64_t columns = values.cols * from.parts;
#pragma omp parallel for if (values.rows * columns > SKF_PARALLEL_ENTRIES)
  for (int64_t first = 0; first < values.rows; first += ROWS) {
    int64_t count = skf_min(ROWS, values.rows - first);
    int bad[ROWS] = {0};
    if (values.layout == SKF_ROW_MAJOR) {
      for (int64_t i = 0; i < count; i++)
        for (int64_t c = 0; c < columns; c++)
          bad[i] |= !isfinite(skf_get_real(from, (first + i) * from.row_step + c));
    } else {
      for (int64_t c = 0; c < columns; c++)
        for (int64_t i = 0, start = skf_real_place(from, first, c); i < count; i++)
          bad[i] |= !isfinite(skf_get_real(from, start + i * from.row_step));
    }
    for (int64_t i = 0; i < count; i++) failed[first + i] = bad[i];
  }
}

static skf_status check_weight(skf_context *ctx, const char *name, int64_t row, double weight) {
  if (weight >= 0 && isfinite(weight)) return SKF_OK;
  return skf_fail(ctx, weight < 0 ? SKF_INVALID_ARGUMENT : SKF_NON_FINITE,
                  "row %" PRId64 " of %s is %g, but must be finite and not negative", row, name,
                  weight);
}

static skf_status refuse_failed_run(skf_context *ctx, skf_matrix values, int64_t row,
                                    const char *const *names) {
  int64_t output = 0;
  while (skf_is_finite(skf_get(values, row, output))) output++;
  return skf_fail(ctx, SKF_NON_FINITE,
                  "row %" PRId64 " has no finite value for the output %s: remove the runs that "
                  "failed, or set drop_failed",
                  row, names[output]);
}

static skf_status weigh_runs(skf_context *ctx, bool drop_failed, const char *const *names,
                             skf_runs *runs) {
  const skf_samples *given = &runs->given;
  int64_t rows = given->points.rows;
  bool *failed;
  SKF_TRY(SKF_TAKE(ctx, rows, &failed));
  SKF_TRY(SKF_TAKE(ctx, rows, &runs->weights));
  find_failures(given->values, failed);
  for (int64_t row = 0; row < rows; row++) {
    if (failed[row] && !drop_failed) return refuse_failed_run(ctx, given->values, row, names);
    double weight = given->weights.data ? skf_real_entry(given->weights, row, 0) : 1;
    if (failed[row]) weight = 0;
    SKF_TRY(check_weight(ctx, "the weights", row, weight));
    runs->weights[row] = weight;
    runs->total_weight += weight;
    runs->dropped += failed[row];
  }
  if (runs->dropped == rows)
    return skf_fail(ctx, SKF_INVALID_ARGUMENT,
                    "all %" PRId64 " runs failed: none has a finite value for every output", rows);
  if (!(runs->total_weight > 0 && isfinite(runs->total_weight)))
    return skf_fail(ctx, SKF_INVALID_ARGUMENT, "the weights add up to %g", runs->total_weight);
  int64_t used = 0;
#pragma omp parallel for reduction(+ : used) if (rows > SKF_PARALLEL_ENTRIES)
  for (int64_t row = 0; row < rows; row++) {
    runs->weights[row] /= runs->total_weight;
    used += runs->weights[row] > 0;
  }
  runs->used = used;
  return SKF_OK;
}

static skf_status number_points(skf_context *ctx, skf_runs *runs) {
  skf_matrix points = runs->given.points;
  SKF_TRY(SKF_TAKE(ctx, points.rows, &runs->point_of));
  SKF_TRY(SKF_TAKE(ctx, points.rows, &runs->run_of));
  SKF_TRY(skf_find_repeats(ctx, points, runs->weights, runs->point_of));
  for (int64_t run = 0; run < points.rows; run++) {
    int64_t first = runs->point_of[run];
    if (first == run) runs->run_of[runs->points] = run;
    if (first >= 0) runs->point_of[run] = first == run ? runs->points++ : runs->point_of[first];
  }
  return SKF_OK;
}

/* Measures from the heaviest run, so that a constant output has exactly its own mean. */
static void measure_band(skf_runs *runs, int64_t heaviest, int64_t first, bool centre) {
  skf_real_columns from = skf_real_columns_of(runs->given.values, 0, 1);
  int64_t count = skf_min(SKF_BAND, runs->columns - first), places[SKF_BAND];
  double origins[SKF_BAND], sums[SKF_BAND] = {0}, spreads[SKF_BAND] = {0};
  for (int64_t c = 0; c < count; c++) {
    places[c] = skf_real_place(from, 0, first + c);
    origins[c] = centre ? skf_get_real(from, places[c] + heaviest * from.row_step) : 0;
  }
  for (int64_t row = 0; row < runs->given.values.rows; row++) {
    skf_prefetch_band(from, places, count, row, runs->given.values.rows);
    for (int64_t c = 0; runs->weights[row] > 0 && c < count; c++) {
      double step =
          runs->weights[row] * (skf_get_real(from, places[c] + row * from.row_step) - origins[c]);
      sums[c] += step;
      spreads[c] += fabs(step);
    }
  }
  /* The mean has a small say, so that an output's rounding is not scaled up to rival the others. */
  for (int64_t c = 0; c < count; c++) {
    runs->shift[first + c] = centre ? origins[c] + sums[c] : 0;
    runs->scale[first + c] = spreads[c] + 1e-4 * fabs(origins[c]);
  }
}

static skf_status measure_columns(skf_context *ctx, bool centre, skf_runs *runs) {
  int64_t rows = runs->given.values.rows, heaviest = 0;
  for (int64_t row = 0; row < rows; row++)
    if (runs->weights[row] > runs->weights[heaviest]) heaviest = row;
  SKF_TRY(SKF_TAKE(ctx, runs->columns, &runs->shift));
  SKF_TRY(SKF_TAKE(ctx, runs->columns, &runs->scale));
#pragma omp parallel for if (runs->columns > SKF_BAND &&                                           \
                             rows * runs->columns > SKF_PARALLEL_ENTRIES)
  for (int64_t first = 0; first < runs->columns; first += SKF_BAND)
    measure_band(runs, heaviest, first, centre);
  for (double *scale = runs->scale; scale < runs->scale + runs->columns; scale += runs->parts) {
    double spread = fmax(scale[0], scale[runs->parts - 1]);
    if (!isfinite(spread))
      return skf_fail(ctx, SKF_INVALID_ARGUMENT, "the values' differences overflow: rescale them");
    scale[0] = scale[runs->parts - 1] = spread > 1e-300 ? 1 / spread : 1;
  }
  return SKF_OK;
}

static skf_status bring_to_host(skf_context *ctx, const char *name, skf_matrix *view) {
  if (view->memory == SKF_DEVICE && !ctx->cuda_entered)
    SKF_TRY(skf_choose_engine(ctx, true, 0, 0, &(skf_engine *){NULL}));
  SKF_TRY(skf_check_reachable(ctx, name, *view));
  return skf_on_host(ctx, *view, view);
}

static skf_status examine_equations(skf_context *ctx, const skf_terms *terms, skf_equations *set) {
  skf_matrix *views[] = {&set->points, &set->weights, &set->values, &set->coefficients};
  for (int i = 0; i < 4; i++) SKF_TRY(bring_to_host(ctx, "a view of the equations", views[i]));
  SKF_TRY(skf_check_points(ctx, terms, "the equations' points", set->points, 0, false));
  for (int64_t row = 0; row < set->weights.rows; row++)
    SKF_TRY(check_weight(ctx, "the equations' weights", row, skf_real_entry(set->weights, row, 0)));
  bool *failed;
  SKF_TRY(SKF_TAKE(ctx, set->points.rows, &failed));
  for (int i = 2; i < 4; i++) {
    find_failures(*views[i], failed);
    for (int64_t row = 0; row < set->points.rows; row++)
      if (failed[row])
        return skf_fail(ctx, SKF_NON_FINITE, "row %" PRId64 " of the equations' %s is not finite",
                        row, i == 2 ? "values" : "coefficients");
  }
  return SKF_OK;
}

skf_status skf_examine_samples(skf_context *ctx, const skf_terms *terms, bool drop_failed,
                               const char *const *output_names, skf_runs *runs) {
  skf_samples *given = &runs->given;
  runs->callers_points = given->points;
  skf_matrix *views[] = {&given->points, &given->values, &given->weights, &given->gradients};
  for (int i = 0; i < 4; i++) SKF_TRY(skf_on_host(ctx, *views[i], views[i]));
  SKF_TRY(weigh_runs(ctx, drop_failed, output_names, runs));
  for (int64_t first = 0, end; first < given->points.rows; first = end + 1) {
    for (end = first; end < given->points.rows && runs->weights[end] > 0;) end++;
    SKF_TRY(skf_check_points(ctx, terms, "the samples",
                             skf_row_range(given->points, first, end - first), first, false));
  }
  for (int64_t i = 0; i < given->equation_count; i++)
    SKF_TRY(examine_equations(ctx, terms, (skf_equations *)given->equations + i));
  SKF_TRY(number_points(ctx, runs));
  return measure_columns(ctx, terms->constant >= 0, runs);
}
